#include "fixture.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Program, "Jacobians match their closed forms, in either direction") {
  const bool is_known = GENERATE(true, false);
  const Output x = graph.placeholder<double>("x", {is_known ? 2 : any});
  const Output a = graph.placeholder<double>("a", {is_known ? 3 : any});
  const Output y = expand_dims(a, 1) * square(x);
  const std::vector<Feed> feeds = {{x, {2.0, 3.0}}, {a, {1.0, 10.0, 100.0}}};
  const Output tall = jacobian(y, x);
  CHECK(start().run(feeds, {tall})[0].shape() == Shape{3, 2, 2});
  check(tall, {4, 0, 0, 6, 40, 0, 0, 60, 400, 0, 0, 600}, feeds);
  check(jacobian(reduce_sum(y, {.axes = {0}}), a), {4, 4, 4, 9, 9, 9}, feeds);
  check(jacobian(x, a), Doubles(6, 0), feeds);
  check(jacobian(x, x), {1, 0, 0, 1}, feeds);
  check(jacobian(jacobian(x * square(x), x), x), {12, 0, 0, 0, 0, 0, 0, 18}, feeds);
  check(slope(tall, a), {10, 10, 10}, feeds);
}

TEST_CASE_METHOD(Program, "a Jacobian of nothing is empty, and that of mixed dtypes has the dtype of x") {
  const Output x = vector("x");
  const Output t = scalar("t");
  CHECK(start().run({{x, Doubles()}}, {jacobian(sin(x), x)})[0].shape() == Shape{0, 0});
  const Output mixed = jacobian(cast<float>(x * t), t);
  CHECK(mixed.dtype() == DType::float64);
  check(mixed, {1, 2}, {{x, {1.0, 2.0}}, {t, 3}});
}

TEST_CASE("the graph of a Jacobian does not grow with its size, and its passes are for the smaller side") {
  const auto build = [](int rows, int columns) {
    Graph graph;
    const Output x = graph.placeholder<double>("x", {columns, 1});
    jacobian(tanh(matmul(graph.placeholder<double>("a", {rows, columns}), x)), x);
    std::int64_t largest = 0;
    for (const Node& node : graph.nodes()) largest = std::max(largest, node.outputs()[0].shape().elements());
    return std::pair(graph.nodes().size(), largest);
  };
  CHECK(build(3, 2).first == build(3000, 2000).first);
  CHECK(build(2, 3).first == build(2000, 3000).first);
  CHECK(build(3000, 20).second == 3000 * 20);
  CHECK(build(20, 3000).second == 3000 * 20);
}

TEST_CASE_METHOD(Program, "Jacobians and Hessians for several xs are the blocks of the whole") {
  const Output x = vector("x");
  const Output t = scalar("t");
  const std::vector<Feed> at = {{x, {2.0, 3.0}}, {t, 5}};
  for (const int copies : {1, 3}) {
    const Outputs blocks = jacobians(tile(t * x * x, {copies}), {x, t});
    check(blocks[0][Slice{0, 2}], {20, 0, 0, 30}, at);
    check(blocks[1][Slice{0, 2}], {4, 9}, at);
  }
  const std::vector<Outputs> second = hessians(t * t * x * x, {x, t});
  check(second[0][0], {50, 0, 0, 50}, at);
  check(second[0][1], {40, 60}, at);
  check(second[1][0], {40, 60}, at);
  check(second[1][1], {26}, at);
}

TEST_CASE_METHOD(Program, "chunks of any size give the same Jacobian and the same per-example gradients") {
  const Output x = vector("x");
  const Output y = reduce_sum(sin(expand_dims(x, 1) * tile(x, {3})), {.axes = {1}});
  const auto noisy = [&](X row) { return sin(expand_dims(x, 1) * tile(x, {3}) * row[0]); };
  const std::vector<Feed> at = {{x, {0.5, -1.0, 2.0, 0.25, 1.5, -0.75, 3.0}}};
  const std::vector<Tensor> whole = start().run(at, {jacobian(y, x), per_example_gradients(noisy, {x}, {x})[0]});
  for (const std::int64_t bytes : {1, 5000, 9000, 20'000}) {
    const TransformOptions options = {.chunk_bytes = bytes};
    check(jacobian(y, x, options), doubles(whole[0]), at);
    check(per_example_gradients(noisy, {x}, {x}, options)[0], doubles(whole[1]), at);
    CHECK(start().run({{x, Doubles()}}, {jacobian(y, x, options)})[0].shape() == Shape{0, 0});
  }
  CHECK_ERROR(jacobian(y, x, {.chunk_bytes = 0}), InvalidArgument, "chunk_bytes", this_line());
}

TEST_CASE_METHOD(Program, "the transforms can give IEEE's NaN for zero times inf") {
  const Output t = scalar("t");
  const Output y = cos(sqrt(t));
  const TransformOptions ieee = {.keep_zeros = false};
  const auto at_zero = [&](const Output& value) { return doubles(start().run({{t, 0}}, {value})[0])[0]; };
  CHECK(at_zero(jacobian(y, t)) == 0);
  CHECK(at_zero(jvp(sqrt(t), {t}, {0})) == 0);
  const auto loss = [&](X row) { return row[0] * cos(sqrt(t)); };
  for (const Output& slope :
       {jacobian(y, t, ieee), jacobian(stack({y, y}), t, ieee), jvp(sqrt(t), {t}, {0}, ieee), hessian(y, t, ieee),
        hvp(y, {t}, {1}, ieee)[0], per_example_gradients(loss, {stack({t + 1, t + 2})}, {t}, ieee)[0]}) {
    CHECK(std::isnan(at_zero(slope)));
  }
}

TEST_CASE_METHOD(Program, "Hessians and their products match their closed forms") {
  const Output x = vector("x");
  const Output valley = 100 * square(gather(x, 1) - square(gather(x, 0))) + square(1 - gather(x, 0));
  check(hessian(valley, x), {3602, -800, -800, 200}, {{x, {2.0, 3.0}}});
  check(hvp(valley, {x}, {{1.0, 2.0}})[0], {2002, -400}, {{x, {2.0, 3.0}}});
  check(hessian(2 * x, x), {0, 0, 0, 0}, {{x, {2.0, 3.0}}});
  const Output entropy = softmax_cross_entropy(expand_dims(x, 0), Tensor::from<double>({1, 0}, {1, 2}));
  check(hessian(entropy, x), {0.25, -0.25, -0.25, 0.25}, {{x, {0.0, 0.0}}});

  const Output t = scalar("t");
  const Output cube =
      while_loop([](X c) { return c[0] < 2; }, [&](X c) { return Outputs{c[0] + 1, c[1] * x}; }, {0, x})[1];
  check(hessian(cube, x), {12, 0, 0, 18}, {{x, {2.0, 3.0}}});
  check(stack({reduce_sum(hvp(t * cube, {x, t}, {{1.0, 0.0}, 2})[0]), hvp(t * cube, {x, t}, {{1.0, 0.0}, 2})[1]}),
        {60 + 24 + 54, 12}, {{x, {2.0, 3.0}}, {t, 5}});
}

TEST_CASE_METHOD(Program, "jvp adds up the directions, and is not spoilt by the side that where does not take") {
  const Output x = vector("x");
  const Output t = scalar("t");
  const Output y = where(x > 0, t * sqrt(x), 0);
  check(jvp(y, {x, t}, {{1.0, 1.0, 8.0}, 10}), {0, 0, 26}, {{x, {-1.0, 0.0, 4.0}}, {t, 3}});
  check(jvp(x, {t}, {1}), {0, 0}, {{x, {1.0, 2.0}}});
  CHECK_ERROR(jvp(y, {x, t}, {x}), InvalidArgument, this_line(), "2 xs, but 1 tangents");
  CHECK_ERROR(jvp(y, {x}, {t}), InvalidArgument, this_line(), "dtype and shape");
  CHECK_ERROR(jacobian(x > 0, x), InvalidArgument, this_line(), "only floats");
  CHECK_ERROR(start().run({{x, {1.0, 2.0}}}, {jvp(x * x, {x}, {{1.0, 2.0, 3.0}})}), InvalidArgument,
              "transforms_test.cpp:");
}

TEST_CASE_METHOD(Program, "several ys are differentiated together, each with its seed") {
  const Output x = vector("x");
  const Outputs ys = {square(x), reduce_sum(x)};
  const std::vector<Feed> feeds = {{x, {1.0, 2.0}}};
  check(gradients(ys, {x})[0], {3, 5}, feeds);
  check(gradients({ys[0]}, {x})[0], {2, 4}, feeds);
  check(gradients({ys[0], ys[1]}, {x}, {.seeds = {x, 10 * ys[1]}})[0], {32, 38}, feeds);
  CHECK_ERROR(gradients(ys, {x}, {.seed = x}), InvalidArgument, this_line(), "1 seeds for 2 ys");
  CHECK_ERROR(gradients(Outputs(), {x}), InvalidArgument, this_line(), "at least one");
}

TEST_CASE_METHOD(Program, "each example gets its own gradient") {
  const Variable w = variable("w", {1, -1}, {2, 1});
  const Variable unused = variable("unused", {1}, {});
  const Output x = graph.placeholder<double>("x", {any, 2});
  const auto loss = [&](X example) { return reduce_mean(square(matmul(example[0], 2 * w) - example[1])); };
  const Outputs each = per_example_gradients(loss, {x, {0.0, 1.0, 2.0}}, {w, unused});
  const std::vector<Feed> feeds = {{x, {1.0, 0.0, 0.0, 1.0, 3.0, 1.0}}};
  CHECK(each[0].shape() == Shape{3, 2, 1});
  check(each[0], {8, 0, 0, -12, 24, 8}, feeds);
  check(each[1], {0, 0, 0}, feeds);
}

TEST_CASE_METHOD(Program, "custom_gradient replaces the derivative, at every order, and keeps the value") {
  const Output x = vector("x");
  const Output t = scalar("t");
  const std::vector<Feed> feeds = {{x, {0.25, 1.75}}, {t, 3}};
  const Output rounded = custom_gradient(round(x), {x}, [](GradientContext& c) { c.set(0, c.grad(0)); });
  check(rounded, {0, 2}, feeds);
  check(slope(square(rounded), x), {0, 4}, feeds);
  check(slope(slope(square(rounded), x), x), {2, 2}, feeds);

  const Output scaled = custom_gradient(x * t, {x}, [&](GradientContext& c) { c.set(0, c.grad(0) * c.output(0) * t); });
  check(slope(scaled, x), {2.25, 15.75}, feeds);
  check(slope(scaled, t), {0}, feeds);
  check(slope(slope(scaled, x), x), {6.75, 47.25}, feeds);

  const Output row = custom_gradient(gather(x, {1}), {x}, [](GradientContext& c) {
    c.set(0, IndexedSlices{c.grad(0), Input({0}).output_in(c.node().graph()), shape_of(c.input(0))});
  });
  CHECK(gradients(row, {x})[0].is_sparse());
  check(slope(row, x), {1, 0}, feeds);
  CHECK_ERROR(custom_gradient(x, {x}, [&](GradientContext& c) { c.set(0, t); }), InvalidArgument, this_line(),
              "input 0");
}

}  // namespace
}  // namespace symgrad::test
