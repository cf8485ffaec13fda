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

// The figures are those of torch.nn.functional.cross_entropy in PyTorch 2.10.
TEST_CASE_METHOD(Evaluation, "an ignored label, smoothing and class weights mean what they do in PyTorch") {
  struct Case {
    double smoothing;
    bool is_weighted;
    double first, last, mean, first_slope;
  };
  const Case expected =
      GENERATE(Case{0, false, 0.4643687841079449, 4.065883903757429, 2.265126343932687, 0.11561194881107452},
               Case{0.2, false, 0.6310354507746117, 3.732550570424096, 2.181793010599354, 0.08227861547774118},
               Case{0, true, 0.9287375682158898, 2.0329419518787146, 1.1846718080378418, 0.18497911809771925},
               Case{0.2, true, 0.9846761041978991, 2.1750598057130386, 1.2638943639643752, 0.1562308582562426});
  dtype = GENERATE(DType::float32, DType::float64);
  CrossEntropyOptions options = {.ignore_label = -100, .label_smoothing = expected.smoothing};
  if (expected.is_weighted) options.class_weights = value({0.5, 2, 1});
  const Output logits = value({1, 2, 0.5, not_a_number, inf, 9, -1, 0, 3}, {1, 3, 3});
  const Output labels = graph.constant({{1, -100, 0}});
  check(cross_entropy(logits, labels, options), {expected.first, 0, expected.last});
  const Output mean = mean_cross_entropy(logits, labels, options);
  check(mean, {expected.mean});
  check(slope(mean, logits)[{0, 0, 0}], {expected.first_slope});
  check(slope(mean, logits)[{0, 1}], {0, 0, 0});
  const Output of_nothing = mean_cross_entropy(logits, labels * 0 - 100, options);
  CHECK(std::isnan(run(of_nothing)[0]));
  check(slope(of_nothing, logits), Doubles(9, 0));
  CHECK_ERROR(run(cross_entropy(logits, labels - 1, options)), InvalidArgument, "-101");
}

TEST_CASE("the cross-entropy with options has derivatives for the logits and the class weights") {
  std::mt19937 random(3);
  const auto loss = [](const Outputs& x) {
    return mean_cross_entropy(x[0], x[0].graph().constant({3, 1, 0, 1}), {0, 0.3, x[1]});
  };
  const GradientReport report = check_gradient(
      loss, {random_tensor(random, DType::float64, {4, 5}, -3, 3), random_tensor(random, DType::float64, {5}, 1, 2)},
      {.order = 2});
  INFO(report.worst_entry);
  CHECK(report.passed);
}

TEST_CASE_METHOD(Evaluation, "the options of a cross-entropy are checked") {
  const Output logits = value({1, 2, 3});
  check(cross_entropy(logits, 2, {.ignore_label = (std::int64_t{1} << 32) + 2}), {0.4076059644443803});
  CHECK_ERROR(cross_entropy(logits, 0, {.label_smoothing = 1.5}), InvalidArgument, this_line(), "label_smoothing");
  CHECK_ERROR(cross_entropy(logits, 0, {.class_weights = value({1, 2})}), InvalidArgument, "for each class");
  CHECK_ERROR(cross_entropy(logits, logits), InvalidArgument, "int32 or int64");
}

}  // namespace
}  // namespace symgrad::test
