// Loops of a given length, and gradient rules of the user's own.
#include <support/numbers.hpp>

namespace symgrad::test {
namespace {

TEST_CASE("scan_steps runs a given number of steps") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {});
  const Output steps = graph.placeholder<std::int32_t>("steps", {});
  const auto horner = [&](const Outputs& carry, const Output& step) {
    return ScanResult{.carry = {carry[0] * x + cast<double>(step + 1)}, .ys = {step}};
  };
  const ScanResult fixed = scan_steps(horner, {graph.constant(0.0)}, 3);
  CHECK(fixed.ys[0].shape() == Shape{3});
  const ScanResult fed = scan_steps(horner, {graph.constant(0.0)}, steps);
  const Output slope = gradients(fed.carry[0], {x})[0];
  const Output all = stack({fixed.carry[0], fed.carry[0], slope, gradients(slope, {x})[0]});
  for (const bool optimize : {true, false}) {
    Session session(graph, {.optimize = optimize});
    CHECK(doubles(session.run({{x, 10}, {steps, 4}}, {all})[0]) == Doubles{123, 1234, 343, 64});
    CHECK(doubles(session.run({{x, 10}, {steps, 0}}, {all})[0]) == Doubles{123, 0, 0, 0});
    CHECK(doubles(session.run({{x, 10}, {steps, 2}}, {fed.ys[0]})[0]) == Doubles{0, 1});
    CHECK_ERROR(session.run({{x, 10}, {steps, -1}}, {all}), InvalidArgument, "rules_test.cpp", "negative");
  }
  CHECK_ERROR(scan_steps(horner, {x}, -1), InvalidArgument, this_line(), "must not be negative");
  CHECK_ERROR(scan_steps(horner, {x}, 2.5), InvalidArgument, this_line(), "int32 or int64 scalar");
}

// exp(x) and its sum, by a rule that reads the results.
Outputs exponentials(const Output& x) {
  const Output each = exp(stop_gradient(x));
  return custom_gradients({each, reduce_sum(each)}, {x},
                          [](GradientContext& c) { c.set(0, (c.grad(0) + c.grad(1)) * c.output(0)); });
}

TEST_CASE("custom_gradients gives several results one rule") {
  const Tensor point = Tensor::from<double>({0.1, -0.4, 0.7, 0.2}, {2, 2});
  const auto softmax_of = [](const Outputs& x) {
    const Outputs parts = exponentials(x[0]);
    return parts[0] / parts[1];
  };
  CHECK(check_gradient(softmax_of, {point}, {.order = 3}).passed);
  CHECK(check_gradient([](const Outputs& x) { return exponentials(x[0])[1]; }, {point}).passed);
  const auto in_loop = [&](const Outputs& x) {
    const auto step = [&](const Outputs& carry, const Output&) { return ScanResult{{softmax_of(carry)}, {}}; };
    return scan_steps(step, x, 2).carry[0];
  };
  CHECK(check_gradient(in_loop, {point}).passed);
  const auto by_rows = [&](const Outputs& x) {
    return vmap([&](const Outputs& row) { return Outputs{softmax_of(row)}; }, x)[0];
  };
  CHECK(check_gradient(by_rows, {point}).passed);
  CHECK(check_gradient([&](const Outputs& x) { return jvp(softmax_of(x), x, x); }, {point}).passed);
}

TEST_CASE("the results of custom_gradients may differ in dtype and have unknown extents") {
  Graph graph;
  const Output a = graph.placeholder<float>("a", {any, 2});
  const Output b = graph.placeholder<double>("b", {any});
  const Outputs ys = custom_gradients({a, b}, {a, b}, [](GradientContext& c) {
    c.set(0, 2 * c.grad(0));
    c.set(1, c.output(1) * c.grad(1) + cast<double>(reduce_sum(c.grad(0))));
  });
  CHECK(ys[0].shape() == a.shape());
  const std::vector<Gradient> slopes = gradients(cast<double>(reduce_sum(ys[0])) + reduce_sum(ys[1]), {a, b});
  const auto results = Session(graph).run({{a, {1, 2, 3, 4}}, {b, {0.1}}}, {ys[0], ys[1], slopes[0], slopes[1]});
  CHECK(results[0].to_vector<float>() == std::vector<float>{1, 2, 3, 4});
  CHECK(results[1].item<double>() == 0.1);
  CHECK(results[2].to_vector<float>() == std::vector<float>{2, 2, 2, 2});
  CHECK(results[3].item<double>() == 0.1 + 4);
  CHECK_ERROR(custom_gradients({a, dim(a, 0)}, {a}, [](GradientContext&) {}), InvalidArgument, this_line(), "floats");
}

Output cube(Input x) {
  static const OpDef op = [] {
    OpDef made = elementwise_op("Cube", [](auto value) { return value * value * value; });
    made.gradient = [](GradientContext& c) { c.set(0, 3 * square(c.input(0)) * c.grad(0)); };
    return made;
  }();
  return apply_op(op, {x})[0];
}

TEST_CASE("the rule that an op carries serves in loops, branches and transforms") {
  const Tensor point = Tensor::from<double>({0.9, -1.1});
  const auto cubed = [](const Outputs& x) { return Outputs{cube(x[0])}; };
  const auto everywhere = [&](const Outputs& x) {
    const auto step = [&](const Outputs& carry, const Output&) { return ScanResult{cubed(carry), {}}; };
    const auto branch = [&] { return cubed(x); };
    const auto is_small = [](const Outputs& carry) { return reduce_max(abs(carry[0])) < 2; };
    return scan_steps(step, x, 2).carry[0] + cond(x[0][0] > 0, branch, branch)[0] + recompute(cubed, x)[0] +
           while_loop(is_small, cubed, x)[0];
  };
  CHECK(check_gradient(everywhere, {point}).passed);
  Graph graph;
  const Output x = graph.constant({1.0, 2.0});
  CHECK(doubles(Session(graph).run({}, {jacobian(cube(x), x)})[0]) == Doubles{3, 0, 0, 12});
}

TEST_CASE("the rule that an op carries serves optimizers, unless a registry has another") {
  Graph graph;
  const Variable w = graph.variable("w", Tensor::scalar(2.0));
  const Output loss = cube(w);
  GradientDescent descent({.learning_rate = 0.125});
  const Operation step = descent.minimize(loss);
  GradientRegistry registry = standard_gradients();
  registry.add("Cube", [](GradientContext& c) { c.set(0, 7 * c.grad(0)); });
  Session session(graph);
  session.initialize_variables();
  CHECK(session.run({}, {gradients(loss, {w}, {.registry = &registry})[0]}, {step})[0].item<double>() == 7);
  CHECK(session.read(w).item<double>() == 0.5);
}

}  // namespace
}  // namespace symgrad::test
