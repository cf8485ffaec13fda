// Small results that a plain formula would find as the difference of two numbers near 1.
#include <numbers>

#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Evaluation, "the ELUs have a slope far below 0") {
  dtype = GENERATE(DType::float32, DType::float64);
  const Output x = value({-18, -60, 0, 800, -inf});
  const double selu_scale = 1.0507009873554804934;
  const double selu_limit = selu_scale * 1.6732632423543772848;
  check(slope(elu(x), x), {std::exp(-18), std::exp(-60), 1, 1, 0});
  check(slope(slope(elu(x), x), x), {std::exp(-18), std::exp(-60), 0, 0, 0});
  check(slope(selu(x), x), {selu_limit * std::exp(-18), selu_limit * std::exp(-60), selu_scale, selu_scale, 0});
}

TEST_CASE_METHOD(Evaluation, "GELU and its slope keep their digits below 0") {
  dtype = GENERATE(DType::float32, DType::float64);
  const Doubles points = {-7, -5, -3, -0.125, 2, 30};
  Doubles values;
  Doubles slopes;
  for (const double x : points) {
    const double factor = 2 * std::sqrt(2 / std::numbers::pi);
    const double gate = 1 / (1 + std::exp(-factor * (x + 0.044715 * x * x * x)));
    values.push_back(x * gate);
    slopes.push_back(gate + x * gate * (1 - gate) * factor * (1 + 3 * 0.044715 * x * x));
  }
  check_close({values[1]}, {-2.292e-7}, 1e-3);
  const Output x = value(points);
  check(gelu(x), values);
  check(slope(gelu(x), x), slopes);
  const Output far = value({-inf, -1e20, 1e20, inf});
  check(gelu(far), {0, 0, 1e20, inf});
  check(slope(gelu(far), far), {0, 0, 1, 1});
}

TEST_CASE_METHOD(Evaluation, "the sigmoid and its relatives keep their digits in both tails") {
  dtype = GENERATE(DType::float32, DType::float64);
  const Output x = value({-40, 40});
  const double small = std::exp(-40);
  check(slope(sigmoid(x), x), {small, small});
  check(slope(slope(sigmoid(x), x), x), {small, -small});
  check(softplus(x), {small, 40});
  check(slope(slope(softplus(x), x), x), {small, small});
  check(silu(x), {-40 * small, 40});
  check(slope(silu(x), x), {-39 * small, 1});
  const Output loss = sigmoid_cross_entropy(x, value({0, 1}));
  check(loss, {small, small});
  check(slope(loss, x), {small, -small});
}

TEST_CASE_METHOD(Evaluation, "a confident prediction has a small loss and gradient, not none") {
  dtype = GENERATE(DType::float32, DType::float64);
  const int classes = GENERATE(2, 19, 3000);
  const double lead = dtype == DType::float32 ? 20 : 50;
  Doubles scores(classes, 0);
  scores[1] = lead;
  const Output logits = value(scores, {1, classes});
  const double excess = (classes - 1) * std::exp(-lead);
  Doubles derivative(classes, std::exp(-lead) / (1 + excess));
  derivative[1] = -excess / (1 + excess);
  const Output labels = cast(logits > 1, dtype);
  for (const Output& loss : {sparse_softmax_cross_entropy(logits, {1}), softmax_cross_entropy(logits, labels),
                             -reduce_sum(labels * log_softmax(logits)), -log(reduce_max(softmax(logits)))}) {
    check(slope(loss, logits), derivative);
  }
  check(sparse_softmax_cross_entropy(logits, {1}), {std::log1p(excess)});
  check(softmax_cross_entropy(logits, labels), {std::log1p(excess)});
  check(reduce_max(log_softmax(logits)), {-std::log1p(excess)});
  check(reduce_logsumexp(logits - lead), {std::log1p(excess)}, dtype == DType::float64 ? 3e-16 : 0);
}

TEST_CASE_METHOD(Evaluation, "classes that tie for the top all count") {
  const Output logits = value({3, 3, -inf}, {1, 3});
  check(sparse_softmax_cross_entropy(logits, {0}), {std::log(2)});
  check(slope(sparse_softmax_cross_entropy(logits, {0}), logits), {-0.5, 0.5, 0});
  check(log_softmax(logits), {-std::log(2), -std::log(2), -inf});
  check(reduce_logsumexp(logits), {3 + std::log(2)});
}

}  // namespace
}  // namespace symgrad::test
