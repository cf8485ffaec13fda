#include <symgrad/xtensor.hpp>

#include "fixture.hpp"

namespace symgrad::test {
namespace {

const OpDef hypot_op = elementwise_op("Hypot", [](auto x, auto y) { return std::hypot(x, y); });

const OpDef picky_op = elementwise_op("Picky", [](double x) {
  if (x < 0) throw std::domain_error("a negative number");
  return x;
});

const OpDef row_sums_op = {.name = "ScaledRowSums",
                           .signature = "x: T, counts: int32 -> y: T; T: float",
                           .attrs = {{"scale", 1.0}},
                           .infer =
                               [](InferContext& c) {
                                 c.require_rank(0, 2);
                                 c.set(0, c.same({c.shape(0)[0]}, c.shape(1), "the rows and the counts"));
                               },
                           .prepare = array_kernel([](const auto& k) {
                             k.output(0) =
                                 xt::sum(k.input(0), {1}) * k.template input<int>(1) * k.template attr<double>("scale");
                           })};

TEST_CASE_METHOD(Program, "a user's elementwise op broadcasts, and its rule serves every order and transform") {
  GradientRegistry registry = standard_gradients();
  const auto hypot = [](X x) { return apply_op(hypot_op, x)[0]; };
  const Output x = vector("x");
  const Output t = scalar("t");
  CHECK_ERROR(slope(hypot({x, t}), x), NotFound, "custom_op_test.cpp:", "Hypot has no gradient");
  registry.add("Hypot", [](GradientContext& c) {
    for (const int i : {0, 1}) c.set(i, c.grad(0) * c.input(i) / c.output(0));
  });
  std::mt19937 random(1);
  const std::vector<Tensor> point = {random_tensor(random, DType::float64, {2, 1, 3}, 1, 2),
                                     random_tensor(random, DType::float64, {4, 1}, 1, 2)};
  CHECK(check_gradient(hypot, point, {.order = 3, .registry = &registry}).passed);
  check(jacobian(hypot({x, t}), t, {.registry = &registry}), {0.8, 1}, {{x, {3.0, 0.0}}, {t, 4}});

  const Output many = cast<float>(range(0, Input(30'000).output_like(t)));
  const Doubles got = doubles(start().run({}, {apply_op(hypot_op, {3 * many, 4 * many})[0] - 5 * many})[0]);
  CHECK(got == Doubles(30'000, 0));
}

TEST_CASE_METHOD(Program, "a Jacobian takes the reverse direction if a backward op has no rule") {
  static const OpDef twice = elementwise_op("Twice", [](double x) { return 2 * x; });
  static const OpDef twice_grad = elementwise_op("TwiceGrad", [](double g) { return 2 * g; });
  GradientRegistry registry = standard_gradients();
  registry.add("Twice", [](GradientContext& c) { c.set(0, apply_op(twice_grad, {c.grad(0)})[0]); });
  const Output t = scalar("t");
  check(jacobian(apply_op(twice, {t * Input({1.0, 3.0})})[0], t, {.registry = &registry}), {2, 6}, {{t, 1}});
}

TEST_CASE_METHOD(Program, "a kernel on xtensor arrays serves both floats, in a loop too") {
  const Variable x = variable("x", {1, 2, 3, 4}, {2, 2});
  check(apply_op(row_sums_op, {x, {1, 10}}, {{"scale", 2.0}})[0], {6, 140});
  const auto step = [&](X c) { return Outputs{c[0] + cast<int>(apply_op(row_sums_op, {cast<float>(x), c[0]})[0])}; };
  check(
      while_loop([](X c) { return reduce_sum(c[0]) < 50; }, step, {graph.constant(Tensor::from<int>({1, 1}, {2}))})[0],
      {16, 64});
  CHECK_ERROR(apply_op(row_sums_op, {x, {1, 2, 3}}), InvalidArgument, this_line(), "the rows and the counts");
}

TEST_CASE_METHOD(Program, "a kernel that throws gives an error with the user's line, and changes nothing") {
  const Variable v = variable("v", {1, 2}, {2});
  const Output t = scalar("t");
  const auto [value, line] = std::pair(apply_op(picky_op, {v + t})[0], this_line());
  const Operation store = assign(v, value);
  Session session = start();
  CHECK_ERROR(session.run({{t, -1.5}}, {}, {store}), InvalidArgument, line, "Picky", "a negative number");
  check_close(session.read(v), {1, 2});
  session.run({{t, 1}}, {}, {store});
  check_close(session.read(v), {2, 3});
  CHECK_ERROR(session.run({}, {apply_op(graph, picky_op, {-1.0})[0]}), InvalidArgument, this_line(), "a negative");

  static const OpDef careless = {.name = "Careless",
                                 .signature = "x: T -> y: T",
                                 .infer = same_as_input,
                                 .prepare = plain_kernel([](const KernelCall& k) { k.input<float>(0); })};
  CHECK_ERROR(session.run({}, apply_op(careless, {v})), InvalidArgument, this_line(), "as float32, not float64");
}

}  // namespace
}  // namespace symgrad::test
