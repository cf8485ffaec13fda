// The channel norms, the activations of mobile networks, and the layers of both.
#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

// Standardizes the elements that have the same `set_of(index)`.
Doubles standardized(const Doubles& x, const std::function<std::size_t(std::size_t)>& set_of) {
  std::map<std::size_t, Doubles> sets;
  for (std::size_t i = 0; i < x.size(); ++i) sets[set_of(i)].push_back(x[i]);
  Doubles y;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Doubles& set = sets[set_of(i)];
    const auto count = static_cast<double>(set.size());
    double mean = 0;
    double variance = 0;
    for (const double value : set) mean += value / count;
    for (const double value : set) variance += (value - mean) * (value - mean) / count;
    y.push_back((x[i] - mean) / std::sqrt(variance + 1e-5));
  }
  return y;
}

TEST_CASE("a group norm in a loop over free extents has a gradient without the passes too") {
  std::mt19937 random(1);
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any, any, 4});
  const auto step = [](const Outputs& carry, const Output&) {
    return ScanResult{{sin(group_norm(carry[0], 2, 1, 0))}};
  };
  const Output slope = gradients(scan_steps(step, {x}, 2).carry[0], {x})[0];
  const std::vector<Feed> feeds = {{x, random_tensor(random, DType::float64, {3, 3, 4})}};
  check_close(Session(graph, {.optimize = false}).run(feeds, {slope})[0],
              doubles(Session(graph).run(feeds, {slope})[0]), 1e-9, 1e-12);
}

TEST_CASE_METHOD(Evaluation, "the channel norms agree with loops, also where the mean dwarfs the spread") {
  const double mean = GENERATE(0.0, 1e4);
  std::mt19937 random(1);
  const Doubles numbers = doubles(random_tensor(random, dtype, {3, 4, 5, 6}, mean - 1, mean + 1));
  const Output x = value(numbers, {3, 4, 5, 6});
  const Doubles gains = {1, -2, 3, 0.5, 0, 1};
  const Output gain = value(gains);
  const auto expected = [&](const std::function<std::size_t(std::size_t)>& set_of) {
    Doubles y = standardized(numbers, set_of);
    for (std::size_t i = 0; i < y.size(); ++i) y[i] = y[i] * gains[i % 6] + 0.25;
    return y;
  };
  check(group_norm(x, 2, gain, 0.25), expected([](std::size_t i) { return i / 120 * 2 + i % 6 / 3; }), 2e-6);
  check(instance_norm(x, gain, 0.25), expected([](std::size_t i) { return i / 120 * 6 + i % 6; }), 2e-6);
  check(batch_norm(x, gain, 0.25), expected([](std::size_t i) { return i % 6; }), 2e-6);
  check(group_norm(reshape(x, {60, 6}), 1, gain, 0.25), expected([](std::size_t i) { return i / 6; }), 2e-6);
}

TEST_CASE_METHOD(Evaluation, "a channel norm's gradient in float32 is that in float64, far from 0 too") {
  std::mt19937 random(2);
  const Output x = graph.variable("x", random_tensor(random, dtype, {2, 40, 8}, 999, 1001));
  const Output seed = graph.constant(random_tensor(random, dtype, {2, 40, 8}));
  const auto gradient = [&](DType type) { return slope(group_norm(cast(x, type), 2, 1, 0) * cast(seed, type), x); };
  check(gradient(DType::float32), run(gradient(DType::float64)), 2e-6);
}

TEST_CASE_METHOD(Evaluation, "batch_norm takes given moments, and equal values give the bias") {
  check(batch_norm(value({1, 2, 3, 8}, {2, 2}), {2, 3}, {1, 0}, {1, 2}, {3, 8}, {.epsilon = 1}), {1, 0, 3, 6});
  check(instance_norm(value(Doubles(7, 1234.567), {1, 7, 1}), 1, 5), Doubles(7, 5));
}

TEST_CASE_METHOD(Evaluation, "the channel norms refuse operands that do not fit") {
  const Output x = value(Doubles(6), {1, 1, 6});
  CHECK_ERROR(group_norm(x, 4, 1, 0), InvalidArgument, "4 equal groups", this_line());
  CHECK_ERROR(group_norm(x, 0, 1, 0), InvalidArgument, "0 equal groups");
  CHECK_ERROR(instance_norm(x, {1, 2}, 0), InvalidArgument, "the gain", "each channel");
  CHECK_ERROR(batch_norm(cast<int>(x), 1, 0), InvalidArgument, "needs floats");
  CHECK_ERROR(batch_norm(x, 1, 0, {.epsilon = -1}), InvalidArgument, "epsilon");
}

// The expected values are those of PyTorch 2.10.
TEST_CASE_METHOD(Evaluation, "the activations and their slopes agree with PyTorch, at the kinks too") {
  const Output x = value({-4, -3, -1, 0, 2, 3, 4});
  const auto check_both = [&](const Output& y, const Doubles& values, const Doubles& slopes) {
    check(y, values);
    check(slope(y, x), slopes);
  };
  check_both(hard_sigmoid(x), {0, 0, 1.0 / 3, 0.5, 5.0 / 6, 1, 1}, {0, 0, 1.0 / 6, 1.0 / 6, 1.0 / 6, 0, 0});
  check_both(hard_sigmoid(x, {0.25, 0.5}), {0, 0, 0.25, 0.5, 1, 1, 1}, {0, 0, 0.25, 0.25, 0, 0, 0});
  check_both(hard_swish(x), {0, 0, -1.0 / 3, 0, 5.0 / 3, 3, 4}, {0, 0, 1.0 / 6, 0.5, 7.0 / 6, 1, 1});
  check_both(mish(x), {-0.0725917408, -0.145647461, -0.303401461, 0, 1.94395896, 2.986535, 3.99741281},
             {-0.0537732098, -0.0933931145, 0.0592167559, 0.6, 1.06931793, 1.02110691, 1.00443288});
  check_both(prelu(x, 0.5), {-2, -1.5, -0.5, 0, 2, 3, 4}, {0.5, 0.5, 0.5, 0.5, 1, 1, 1});

  const Output far = value({-inf, -1e30, 1e30, inf});
  for (const Output& y : {hard_swish(far), mish(far)}) {
    check(y, {0, 0, 1e30, inf});
    check(slope(y, far), {0, 0, 1, 1});
  }
}

TEST_CASE_METHOD(Evaluation, "GroupNorm, InstanceNorm and PReLU make their variables") {
  const Output x = value({1, 2, -3, 4, 0, 6, 7, -8}, {1, 2, 4});
  const layers::GroupNorm groups("groups", 2);
  const layers::PReLU slopes("slopes");
  const layers::PReLU shared("shared", {.initial_slope = 2, .shared = true});
  check(groups(x), run(group_norm(x, 2, 1, 0)));
  check(layers::InstanceNorm("instances", {.epsilon = 1})(x), run(instance_norm(x, 1, 0, {.epsilon = 1})));
  check(slopes(x), {1, 2, -0.75, 4, 0, 6, 7, -2});
  check(shared(x), {1, 2, -6, 4, 0, 6, 7, -16});
  check(slope(slopes(x), slopes.variable("slope")), {0, 0, -3, -8});
  check(slope(shared(x), shared.variable("slope")), {-11});
  CHECK(groups.variable("gain").shape() == Shape{4});
  CHECK_ERROR(layers::GroupNorm("odd", 3)(x), InvalidArgument, "\"odd\"", "3 groups do not divide 4 channels");
  const layers::Activation activation = mish<>;
  check(activation(x), run(mish(x)));
}

}  // namespace
}  // namespace symgrad::test
