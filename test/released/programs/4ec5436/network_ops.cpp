// Convolutions, attention, losses, norms, random values and initializers.
#include "check.hpp"

namespace program {
namespace {

void use_windows() {
  sg::Graph graph;
  const sg::Output image = given(graph, {1, 2, 3, 4, 5, 6, 7, 8, 9}, {1, 3, 3, 1});
  const sg::Output filter = given(graph, {1, 1, 1, 1}, {2, 2, 1, 1});
  expect(sg::conv2d(image, filter), {12, 16, 24, 28});
  expect(sg::conv2d(image, filter, {.strides = {2, 2}, .padding = sg::Padding::same, .dilations = {1, 1}}),
         {12, 9, 15, 9});
  expect(sg::depthwise_conv2d(image, filter, sg::ConvolutionOptions{{1, 1}, sg::Padding::valid, {2, 2}}), {20});
  expect(sg::max_pool(image), {5});
  expect(sg::max_pool(image, {.size = {2, 2}, .strides = {{1, 1}}, .padding = sg::Padding::valid}), {5, 6, 8, 9});
  expect(sg::avg_pool(image, sg::PoolOptions{{2, 2}, std::nullopt, sg::Padding::same}), {3, 4.5, 7.5, 9});
}

void use_random_values() {
  sg::Graph graph({.seed = 3});
  const auto expect_moments = [](const sg::Output& x, double mean, double variance) {
    const auto [first, second] = sg::moments(x);
    expect(near(doubles(evaluate(first))[0], mean, 0.05) && near(doubles(evaluate(second))[0] / variance, 1, 0.1));
  };
  expect_moments(sg::random_uniform(graph, {20'000}), 0.5, 1.0 / 12);
  expect_moments(sg::random_normal(graph, {20'000}, sg::DType::float64), 0, 1);
  expect_moments(sg::truncated_normal(graph, {20'000}), 0, 0.774);
  expect_moments(sg::dropout(sg::fill({20'000}, graph.constant(1.0F)), 0.5), 1, 1);

  const std::vector<std::pair<sg::Initializer, double>> variances = {
      {sg::init::uniform(-1, 1), 1.0 / 3},    {sg::init::normal(0.5), 0.25},
      {sg::init::truncated_normal(1), 0.774}, {sg::init::glorot_uniform(), 2.0 / 300},
      {sg::init::glorot_normal(), 2.0 / 300}, {sg::init::he_uniform(), 2.0 / 100},
      {sg::init::he_normal(), 2.0 / 100}};
  for (const auto& [initializer, variance] : variances) {
    expect_moments(initializer(graph, {100, 200}, sg::DType::float32), 0, variance);
  }
  expect(graph.variable<int>("a", {}, sg::init::zeros()) + graph.variable<int>("b", {}, sg::init::constant(4)), {4});
}

}  // namespace

void use_network_ops() {
  use_windows();
  use_random_values();

  sg::Graph graph;
  const sg::Output x = given(graph, {1, 3}, {1, 2});
  const sg::Output logits = sg::log(x);
  expect(sg::softmax(logits), {0.25, 0.75});
  expect(sg::log_softmax(logits), {std::log(0.25), std::log(0.75)});
  expect(sg::sparse_softmax_cross_entropy(logits, {1}), {-std::log(0.75)});
  expect(sg::softmax_cross_entropy(logits, x / 4), {-0.25 * std::log(0.25) - 0.75 * std::log(0.75)});
  expect(sg::huber_loss(x, 0) + sg::huber_loss(x, 0, 4), {1, 7});
  expect(sg::mean_squared_error(x, 0) + sg::mean_absolute_error(x, 0) + sg::l2_loss(x), {12});
  expect(sg::bias_add(x, {1.0, 2.0}), {2, 5});
  expect(sg::standardize(x, 3) + sg::standardize(x), {-1.499995, 1.499995});
  expect(sg::layer_norm(x, 2, 1, 3) + sg::layer_norm(x, 0, 1), {1, 3});
  const sg::Moments moments = sg::moments(x, {.axes = {1}});
  expect(moments.mean + 10 * moments.variance, {12});

  const sg::Output keys = given(graph, {0, std::log(3)}, {2, 1});
  const sg::Output values = given(graph, {4, 8}, {2, 1});
  const sg::Output queries = sg::ones_like(keys);
  expect(sg::attention(queries, keys, values), {7, 7});
  expect(sg::attention(queries, keys, values, {.mask = x > 2, .causal = false, .scale = 1}), {8, 8});
  expect(sg::attention(queries, keys, values, sg::AttentionOptions{std::nullopt, true, 2.0}), {4, 7.6});
}

}  // namespace program
