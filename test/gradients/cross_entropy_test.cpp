#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Evaluation, "a row without labels has no cross-entropy and no gradient") {
  const Output logits = value({0, 0, 0, 0, not_a_number, -inf}, {3, 2});
  const Output loss = softmax_cross_entropy(logits, value({0, 0, 2, 0, 0, 0}, {3, 2}));
  check(loss, {0, 2 * std::log(2), 0});
  check(slope(loss, logits), {0, 0, -1, 1, 0, 0});
  const Output first_class = value({1, 0});
  check(slope(slope(loss, logits) * first_class, logits), {0, 0, 0.5, -0.5, 0, 0});
}

TEST_CASE("the derivatives of a cross-entropy are those of its value, for any labels") {
  std::mt19937 random(2);
  const Shape labels = GENERATE(Shape{3, 4}, Shape{1, 4}, Shape{3, 1});
  const std::vector<Tensor> point = {random_tensor(random, DType::float64, {3, 4}, -4, 4),
                                     random_tensor(random, DType::float64, labels, -1, 2)};
  for (const auto loss : {softmax_cross_entropy,
                          +[](Input x, Input z) { return sigmoid_cross_entropy(x, broadcast_to(z, shape_of(x))); }}) {
    const GradientReport report =
        check_gradient([&](const Outputs& x) { return loss(x[0], x[1]); }, point, {.order = 3});
    INFO(report.worst_entry);
    CHECK(report.passed);
  }
}

}  // namespace
}  // namespace symgrad::test
