#include "fixture.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Program, "a scan over blocks of a captured value has gradients, whatever their size depends on") {
  const Output x = GENERATE(false, true) ? vector("x") : graph.placeholder<double>("x", {5});
  const bool grows = GENERATE(false, true);
  const auto step = [&](X carry, X i) {
    const Output part = block(x, {i[0]}, {grows ? Input(i[0] + 1) : Input(3)});
    return ScanResult{{carry[0] + reduce_sum(part * part * part) + reduce_sum(part)}, {}};
  };
  const Output dx = slope(scan(step, {graph.constant(0.0)}, {Tensor::from<int>({0, 1, 2})}).carry[0], x);
  const Doubles values = {1, 2, 3, 4, 5};
  const Doubles uses = grows ? Doubles{1, 1, 2, 1, 1} : Doubles{1, 2, 3, 2, 1};
  Doubles first;
  Doubles second;
  for (std::size_t i = 0; i < values.size(); ++i) {
    first.push_back(uses[i] * (3 * values[i] * values[i] + 1));
    second.push_back(uses[i] * 6 * values[i]);
  }
  check(dx, first, {{x, values}});
  check(slope(dx, x), second, {{x, values}});
}

TEST_CASE_METHOD(Program, "a gradient through a body that runs checks the shapes in it") {
  const Output a = vector("a");
  const Output b = vector("b");
  const Output go = graph.placeholder<bool>("go", {});
  const auto sum = [&] { return Outputs{reduce_sum(a + b)}; };
  const auto step = [&](X c) { return Outputs{c[0] + 1, c[1] + reduce_sum(a + b + cast<double>(c[0]))}; };
  const Output chosen = slope(cond(go, sum, [&] { return Outputs{reduce_sum(a)}; })[0], a);
  const Output inside = cond(go, [&] { return Outputs{slope(a + b, a)}; }, [&] { return Outputs{a}; })[0];
  const Output looped = slope(while_loop([](X c) { return c[0] < 1; }, step, {0, graph.constant(0.0)})[1], a);
  for (const Output& gradient : {chosen, inside, looped}) {
    check(gradient, {1, 1, 1}, {{a, {1, 2, 3}}, {b, {1, 2, 3}}, {go, true}});
    CHECK_THROWS_AS(start().run({{a, {1, 2, 3}}, {b, {1, 2}}, {go, true}}, {gradient}), InvalidArgument);
  }
  check(chosen, {1, 1, 1}, {{a, {1, 2, 3}}, {b, {1, 2}}, {go, false}});
}

TEST_CASE_METHOD(Program, "inside a custom rule, the output is independent of the inputs") {
  const Output x = scalar("x");
  // The implicit function theorem, for the root of F(y, x) = y² - x.
  const Output y = custom_gradient(sqrt(x), {x}, [](GradientContext& c) {
    const Output residual = square(c.output(0)) - c.input(0);
    c.set(0, -c.grad(0) * slope(residual, c.input(0)) / slope(residual, c.output(0)));
  });
  check(slope(y, x), {0.25}, {{x, 4}});
  check(slope(slope(y, x), x), {-1.0 / 32}, {{x, 4}});
}

TEST_CASE_METHOD(Program, "an op is elementwise if its shape rule calls broadcast_inputs") {
  static const OpDef product = {
      .name = "Product",
      .signature = "x: T, y: T -> z: T; T: float",
      .infer = [](InferContext& c) { broadcast_inputs(c); },
      .expand = [](const Node& node) { return Outputs{node.inputs()[0] * node.inputs()[1]}; }};
  GradientRegistry registry = standard_gradients();
  registry.add("Product", [](GradientContext& c) { c.set(0, c.grad(0) * c.input(1)); });
  const Output a = scalar("a");
  const Output y = apply_op(product, {a, Tensor::from(Doubles{1, 2})})[0];
  check(gradients(y, {a}, {.registry = &registry})[0], {3}, {{a, 1}});
}

TEST_CASE_METHOD(Program, "indices are not taken to be sorted for the name of their output") {
  static const OpDef twice = {.name = "Twice",
                              .signature = "x: int32 -> sorted_unique_indices: int32",
                              .infer = same_as_input,
                              .expand = [](const Node& node) { return node.inputs(); }};
  const Output indices = apply_op(twice, {graph.constant(Tensor::from<int>({1, 1}))})[0];
  const Output values = graph.constant(Tensor::from(Doubles{2, 3}));
  check(Gradient(IndexedSlices{values, indices, shape_of(values)}).merged().slices().values, {5});
}

TEST_CASE_METHOD(Program, "a NaN is said to be in a gradient only if a gradient rule made it") {
  const Output x = scalar("x");
  const Output dx = slope(sqrt(x), x);
  const Graph::NameScope scope = graph.scope("my_grad");
  const Output y = log(x);
  Session session(graph, {.check_numerics = true});
  CHECK_ERROR(session.run({{x, 0}}, {dx}), NonFinite, "in the gradient");
  CHECK_THAT(message_of<NonFinite>([&] { session.run({{x, 0}}, {y}); }), !ContainsSubstring("in the gradient"));
}

}  // namespace
}  // namespace symgrad::test
