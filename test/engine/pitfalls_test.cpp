// Faults that other gradient engines have shipped, each cut down to a small input.
#include <symgrad/autodiff/runtime/session_state.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct Pitfall {
  Graph graph{{.seed = 1}};

  Variable variable(const std::vector<float>& values, const Shape& shape) {
    return graph.variable(fmt::format("v{}", graph.variables().size()), Tensor::from(values, shape));
  }
  Output constant(const std::vector<float>& values, const Shape& shape) {
    return graph.constant(Tensor::from(values, shape));
  }
  Session start() const {
    Session session(graph);
    session.initialize_variables();
    return session;
  }
  void check(const Output& value, const Doubles& expected, const std::vector<Feed>& feeds = {}) const {
    for (const bool optimize : {true, false}) {
      INFO("passes " << optimize);
      Session session(graph, {.optimize = optimize});
      session.initialize_variables();
      check_close(session.run(feeds, {value})[0], expected);
    }
  }
};

TEST_CASE_METHOD(Pitfall, "the branch not taken does not spoil a gradient") {
  const Variable x = variable({-1, 0, 4}, {3});
  check(gradients(reduce_sum(where(x > 0, sqrt(x), 0)), {x})[0], {0, 0, 0.25});
  const Output slope = gradients(where(x > 0, x * log(x), 0), {x})[0];
  check(gradients(slope, {x})[0], {0, 0, 0.25});
}

TEST_CASE_METHOD(Pitfall, "the gradient of a quotient stays within the float range") {
  const Variable b = variable({1e-25F, 1e25F}, {2});
  check(gradients(reduce_sum(variable({1e-25F, 1e25F}, {2}) / b), {b})[0], {-1e25, -1e-25});
}

TEST_CASE_METHOD(Pitfall, "the gradient of a sparse segment mean has a gradient") {
  const Variable table = variable({1, 2, 4}, {3, 1});
  const Gradient first = gradients(reduce_sum(square(sparse_segment_mean(table, {0, 1, 1}, {0, 0, 1}))), {table})[0];
  CHECK(first.slices().values.node().op_type() == "SparseSegmentMeanGradV2");
  check(first, {1.5, 5.5, 0});
  check(gradients(reduce_sum(first), {table})[0], {1, 3, 0});
}

TEST_CASE_METHOD(Pitfall, "a transposed operand gets a gradient of its own shape") {
  const Variable a = variable({1, 2, 3, 4, 5, 6}, {2, 3});
  const Output product = matmul(a, variable({1, 2, 3, 4, 5, 6, 7, 8}, {2, 4}), {.transpose_a = true});
  const Output gradient = gradients(reduce_sum(product), {a})[0];
  CHECK(gradient.shape() == Shape{2, 3});
  check(gradient, {10, 10, 10, 26, 26, 26});
}

TEST_CASE_METHOD(Pitfall, "both operands may broadcast") {
  const bool is_known = GENERATE(true, false);
  const Output a = graph.placeholder<float>("a", is_known ? Shape{3, 1} : Shape{any, any});
  const Output b = graph.placeholder<float>("b", is_known ? Shape{1, 2} : Shape{any, any});
  const std::vector<Feed> feeds = {{a, Tensor::from<float>({1, 2, 3}, {3, 1})},
                                   {b, Tensor::from<float>({10, 20}, {1, 2})}};
  const std::vector<Gradient> both = gradients(reduce_sum(a * b), {a, b});
  check(both[0], {30, 30, 30}, feeds);
  check(both[1], {6, 6}, feeds);
}

TEST_CASE_METHOD(Pitfall, "repeated rows are added before a sparse update") {
  const Variable table = variable({0, 0}, {2});
  Adagrad adagrad({.learning_rate = 1, .initial_accumulator_value = 1e-10});
  const Operation step = adagrad.minimize(reduce_sum(gather(table, {0, 0}) * constant({1, 2}, {2})));
  Session session = start();
  session.run({}, {}, {step});
  check_close(session.read(*adagrad.get_slot(table, "accumulator")), {9, 1e-10});
  check_close(session.read(table), {-1, 0});
}

TEST_CASE_METHOD(Pitfall, "momentum moves the rows that a sparse step skips, unless it is lazy") {
  const bool lazy = GENERATE(false, true);
  const Variable table = variable({0, 0}, {2});
  const Output row = graph.placeholder<std::int32_t>("row", {1});
  Momentum momentum({.learning_rate = 1, .momentum = 0.5, .lazy = lazy});
  const Operation step = momentum.minimize(gather(table, row));
  Session session = start();
  for (const int index : {0, 1, 0}) session.run({{row, index}}, {}, {step});
  check_close(session.read(table), lazy ? Doubles{-2.5, -1} : Doubles{-2.75, -1.5});
}

TEST_CASE_METHOD(Pitfall, "sparse state does not grow with the steps") {
  const Variable table = variable({0, 0}, {2});
  Momentum momentum({.learning_rate = 1, .momentum = 0.5});
  const Operation step = momentum.minimize(gather(table, {1, 0, 1}));
  Session session = start();
  for (int i = 0; i < 1000; ++i) session.run({}, {}, {step});
  const Variable slot = *momentum.get_slot(table, "momentum");
  CHECK(detail::SessionAccess::state(session).storage_of(detail::Handles::node(slot)).stored_rows() == 2);
  check_close(session.read(slot), {2, 4});
  check_close(session.read(table), {-1998, -3996});
}

TEST_CASE_METHOD(Pitfall, "empty segments are zeros") {
  const Variable table = variable({1, 2, 4}, {3, 1});
  const Output means = sparse_segment_mean(table, {0, 1, 2}, {0, 0, 2}, 4);
  check(means, {1.5, 0, 4, 0});
  check(gradients(reduce_sum(means), {table})[0], {0.5, 0.5, 1});
}

TEST_CASE_METHOD(Pitfall, "a read does not race with an update") {
  const Variable v = variable({1}, {});
  const Output loss = 0.5 * v * v;
  const Operation step = GradientDescent({.learning_rate = 0.1}).minimize(loss);
  Session session(graph, {.threads = 3});
  for (int i = 0; i < 200; ++i) {
    session.write(v, 1);
    const std::vector<Tensor> before = session.run({}, {v, loss}, {step});
    REQUIRE(before[0].item<float>() == 1);
    REQUIRE(before[1].item<float>() == 0.5F);
    REQUIRE(session.read(v).item<float>() == 0.9F);
  }
}

TEST_CASE_METHOD(Pitfall, "a consumer off the path neither stalls the backward walk nor runs") {
  const Variable w = variable({3}, {});
  const Variable other = variable({0}, {});
  [[maybe_unused]] const Output assignment = assign(other, w);
  Session session = start();
  CHECK(session.run({}, {gradients(w * w, {w})[0]})[0].item<float>() == 6);
  CHECK(session.read(other).item<float>() == 0);
}

TEST_CASE_METHOD(Pitfall, "shared nodes are differentiated once") {
  const Variable x = variable({2}, {});
  Output y = x;
  for (int i = 0; i < 100; ++i) y = 0.5 * y + 0.5 * y;
  const std::size_t forward = graph.nodes().size();
  check(gradients(y, {x})[0], {1});
  CHECK(graph.nodes().size() < 3 * forward);
}

TEST_CASE_METHOD(Pitfall, "a long float32 mean stays accurate") {
  const Output x = graph.placeholder<float>("x", {any, 2});
  const std::vector<float> ones(40'000'000, 1);
  check(reduce_mean(x, {{0}}), {1, 1}, {{x, ones}});
}

TEST_CASE_METHOD(Pitfall, "dropout has one mask forwards and backwards") {
  const Variable x = variable(std::vector<float>(1000, 1), {1000});
  const Output y = dropout(x, 0.5);
  const std::vector<Tensor> both = start().run({}, {y, gradients(reduce_sum(y), {x})[0]});
  CHECK(doubles(both[0]) == doubles(both[1]));
  CHECK_THAT(std::ranges::count(doubles(both[0]), 2.0), WithinAbs(500, 80));
}

TEST_CASE_METHOD(Pitfall, "a random stream advances, and a second session repeats it") {
  const Output y = dropout(variable(std::vector<float>(1000, 1), {1000}), 0.5);
  const auto two_masks = [&] {
    Session session = start();
    const Doubles first = doubles(session.run({}, {y})[0]);
    return std::pair(first, doubles(session.run({}, {y})[0]));
  };
  const auto masks = two_masks();
  CHECK(masks.first != masks.second);
  CHECK(masks == two_masks());
}

TEST_CASE_METHOD(Pitfall, "the terms of a long sum do not all exist at once") {
  constexpr int count = 2000;
  const Variable x = variable(std::vector<float>(count, 3), {count});
  Output y = square(slice(x, {0}));
  for (int i = 1; i < count; ++i) y = y + square(slice(x, {i}));
  Session session = start();
  const Profiler profiler;
  CHECK(doubles(session.run({}, {gradients(y, {x})[0]})[0]) == Doubles(count, 6));
  CHECK(profiler.profile().peak_bytes < count * count * 4 / 5);
}

}  // namespace
}  // namespace symgrad::test
