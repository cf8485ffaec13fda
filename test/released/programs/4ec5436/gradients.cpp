// Gradients, their rules, the transforms, and loops and branches.
#include "check.hpp"

namespace program {
namespace {

void use_sparse_gradients() {
  sg::Graph graph;
  const sg::Variable table = given(graph, {1, 2, 3});
  const sg::Gradient gradient = sg::gradients(sg::gather(table, {2, 0, 2}), {table})[0];
  expect(gradient.is_sparse() && !gradient.made_dense_by() && gradient.graph() == graph);
  expect(gradient.dtype() == sg::DType::float64 && gradient.scaled(2).plus(gradient).is_sparse());
  const auto [values, indices, dense_shape] = gradient.merged().slices();
  expect(values, {1, 2});
  expect(indices, {0, 2});
  expect(dense_shape, {3});
  const sg::Gradient by_name = sg::IndexedSlices{.values = values, .indices = indices, .dense_shape = dense_shape};
  const sg::Gradient by_place = sg::IndexedSlices{values, indices, dense_shape};
  expect(by_name.scaled(2).dense() + by_place, {3, 0, 6});
  const sg::Output converted = gradient.plus(sg::Gradient(table));
  expect(converted, {2, 2, 5});
  expect(sg::gradients(sg::square(table), {table})[0].made_dense_by()->op_type() == "Square");
}

void use_rules() {
  sg::Graph graph;
  const sg::Variable x = given(graph, {0.25, 2.25});
  const sg::GradientFunction tripled = [](sg::GradientContext& c) { c.set(0, 3 * c.grad(0)); };
  expect(sg::gradients(sg::custom_gradient(sg::round(x), {x}, tripled), {x})[0], {3, 3});

  sg::GradientRegistry registry = sg::standard_gradients();
  registry.replace("Sqrt", [](sg::GradientContext& c) {
    expect(c.node().op_type() == "Sqrt" && c.inputs() == 1 && c.outputs() == 1 && c.needs(0));
    expect(std::ranges::binary_search(c.registry().differentiable_ops(), "Sqrt"));
    c.set(0, c.incoming(0)->dense() * (c.input(0) + c.output(0)));
  });
  expect(sg::gradients(sg::sqrt(x), {x}, {.registry = &registry})[0], {0.75, 3.75});
  expect(sg::jacobian(sg::sqrt(x), x, {.registry = &registry}), {0.75, 0, 0, 3.75});
  expect_error<sg::Error>([&] { registry.add("Sqrt", tripled); });

  sg::GradientRegistry own;
  own.add("Exp", tripled);
  own.add_non_differentiable("Sin");
  expect(sg::gradients(sg::exp(x), {x}, {.registry = &own})[0], {3, 3});
  expect(sg::gradients(sg::sin(x), {x}, {.registry = &own})[0], {0, 0});
  expect_error<sg::NotFound>([&] { sg::gradients(sg::cos(x), {x}, {.registry = &own}); });

  const auto root = [](const sg::Outputs& in) { return sg::sqrt(in[0]); };
  const std::vector<sg::Tensor> point = {sg::Tensor::from<double>({1, 4})};
  const auto [passed, worst_error, worst_entry] =
      sg::check_gradient(root, point, sg::GradientCheckOptions{1, 1e-6, 1e-5, 64, 0, false, &registry, {1}});
  expect(!passed && worst_error > 0.1 && !worst_entry.empty() && sg::check_gradient(root, point).passed);
  const sg::GradientReport report = sg::check_gradient(root, point,
                                                       {.order = 2,
                                                        .tolerance = 1e-5,
                                                        .step = 1e-4,
                                                        .max_entries = 1,
                                                        .seed = 2,
                                                        .unknown_extents = true,
                                                        .registry = nullptr,
                                                        .session = {.optimize = false}});
  expect(report.passed && report.worst_error < 1e-5 && report.worst_entry != worst_entry);
}

void use_control_flow() {
  sg::Graph graph;
  const sg::Output x = given(graph, {3}, {});
  const auto squared = [&] { return sg::Outputs{x * x}; };
  expect(sg::gradients(sg::cond(x > 0, squared, [&] { return sg::Outputs{x}; })[0], {x})[0], {6});

  const auto is_small = [](const sg::Outputs& c) { return c[0] < 20; };
  const auto grow = [&](const sg::Outputs& c) { return sg::Outputs{c[0] * x}; };
  expect(sg::gradients(sg::while_loop(is_small, grow, {x})[0], {x})[0], {27});
  expect(sg::while_loop(is_small, grow, {x}, {.max_iterations = 5})[0], {27});
  expect_error<sg::Error>([&] { evaluate(sg::while_loop(is_small, grow, {x}, sg::WhileOptions{1})[0]); });
  expect(sg::gradients(sg::recompute(grow, {x})[0], {x})[0], {6});

  const auto horner = [&](const sg::Outputs& sum, const sg::Outputs& term) -> sg::ScanResult {
    return {{sum[0] * x + term[0]}, {sum[0]}};
  };
  const auto [carry, ys] = sg::scan(horner, {0.0}, {given(graph, {1, 2, 4})});
  const sg::ScanResult result = {.carry = carry, .ys = ys};
  expect(result.carry[0], {19});
  expect(result.ys[0], {0, 1, 5});
  expect(sg::gradients(carry[0], {x})[0], {8});
}

}  // namespace

void use_gradients() {
  use_sparse_gradients();
  use_rules();
  use_control_flow();

  sg::Graph graph;
  const sg::Variable x = given(graph, {1, 2});
  const sg::Variable unused = given(graph, {1});
  const sg::Output y = x * x * x;
  const std::vector<sg::Gradient> slopes = sg::gradients(y, {x, unused});
  expect(slopes[0], {3, 12});
  expect(slopes[1], {0});
  expect(sg::gradients(slopes[0], graph.variables())[0], {6, 12});
  expect(sg::gradients(y, {x}, {.seed = x, .unconnected = sg::Unconnected::zeros})[0], {3, 24});
  expect(sg::gradients({y, x}, {x}, {.seeds = {x, y}})[0], {4, 32});
  expect(sg::gradients(sg::Outputs{y, x}, {x})[0], {4, 13});
  const sg::GradientOptions strict = {std::nullopt, sg::Unconnected::error, nullptr, {}};
  expect_error<sg::InvalidArgument>([&] { sg::gradients(y, {unused}, strict); });

  expect(sg::jacobian(y, x), {3, 0, 0, 12});
  expect(sg::hessian(y, x, sg::TransformOptions{nullptr}), {6, 0, 0, 12});
  expect(sg::jvp(y, {x}, {{1.0, 2.0}}), {3, 24});
  expect(sg::hvp(y, {x}, {{1.0, 2.0}})[0], {6, 24});
  const auto loss = [&](const sg::Outputs& example) { return sg::reduce_sum(example[0] * x); };
  expect(sg::per_example_gradients(loss, {given(graph, {5, 6, 7, 8}, {2, 2})}, {x})[0], {5, 6, 7, 8});
}

}  // namespace program
