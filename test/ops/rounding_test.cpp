// Results that one rounding in the wrong place would change by much more than an ulp.
#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Evaluation, "equal values standardize to 0, however large they are") {
  dtype = GENERATE(DType::float32, DType::float64);
  const int length = GENERATE(3, 768, 5001);
  Doubles rows;
  for (const double each : {1000.1, -1e7 / 3, 1e30 / 7}) rows.insert(rows.end(), length, each);
  const Output x = value(rows, {3, length});
  const Doubles zeros(rows.size(), 0);
  check(layer_norm(x, 1, 0), zeros);
  check(moments(x, {.axes = {1}}).variance, {0, 0, 0});
  check(moments(x, {.axes = {1}}).mean - slice(x, {Slice{}, 0}), {0, 0, 0});
  check(slope(square(standardize(x)), x), zeros);
  const layers::BatchNorm norm("norm");
  check_unexported(norm(transpose(x, {1, 0}), true), zeros);
  check_unexported(norm(transpose(x, {1, 0}), value({1}, {}) > 0), zeros);
}

TEST_CASE_METHOD(Evaluation, "an offset changes neither a norm nor its gradient") {
  dtype = GENERATE(DType::float32, DType::float64);
  const double offset = dtype == DType::float32 ? 0x1p22 : 0x1p51;
  std::mt19937 random(1);
  const Output small = value(doubles(random_tensor(random, DType::int32, {300}, -3, 4)));
  const Output seed = value(doubles(random_tensor(random, dtype, {300})));
  const layers::BatchNorm batch_norm("norm");
  const std::function<Output(const Output&)> norms[] = {
      [](const Output& x) { return standardize(x); }, [](const Output& x) { return moments(x).variance; },
      [&](const Output& x) { return squeeze(batch_norm(expand_dims(x, 1), true), {1}); }};
  for (const auto& norm : norms) {
    check(norm(small + offset), run(norm(small)), tolerance());
    check(slope(seed * norm(small + offset), small), run(slope(seed * norm(small), small)), tolerance());
  }
}

TEST_CASE_METHOD(Evaluation, "an outlier in the first place costs the rest of a row no digits") {
  Doubles row(768, 0.3F);
  row[0] = 1e5;
  Doubles expected(row.size(), -1 / std::sqrt(767));
  expected[0] = std::sqrt(767);
  check(standardize(value(row)), expected);
  check(moments(value({1, inf})).mean, {inf});
}

TEST_CASE_METHOD(Evaluation, "the quotient of floats goes with their remainder") {
  dtype = GENERATE(DType::float32, DType::float64);
  const Output y = value({0.4, -0.4, 0.4, -0.4, 0.1, 0.5});
  const Output x = value({2, -2, -2, 2, 1, 2});
  check(floor_div(x, y), {4, 4, -5, -5, 9, 4});
  check(slope(floor_mod(x, y), y), {-4, -4, 5, 5, -9, -4});
  check(floor_div(2, value({0.4})), {4});
  check(floor_div(value({1, -1, 1, -1e-30, 0x1p60}), value({inf, inf, 0, 1e30, 3})), {0, -1, inf, -1, 0x1p60 / 3});

  Doubles tenths;
  for (int i = -60; i <= 60; ++i) tenths.push_back(i / 10.0);
  const Output dividends = value(tenths, {tenths.size(), 1});
  const Output divisors = value({0.1, -0.1, 0.2, 0.3, -0.3, 0.7, -1.1});
  const Output rebuilt = divisors * floor_div(dividends, divisors) + floor_mod(dividends, divisors);
  check(reduce_max(abs(rebuilt - dividends)), {0}, tolerance());
}

TEST_CASE_METHOD(Evaluation, "half a sum of squares is finite where the sum is not") {
  check(l2_loss(value({2e19})), {2e38});
}

TEST_CASE_METHOD(Evaluation, "the error for numbers that became float32 advises a way that keeps their digits") {
  dtype = DType::float64;
  const Output x = value({0, 2});
  CHECK_ERROR(x * where(x < 1, 0.1, 0.2), InvalidArgument, this_line(), "where(c, Tensor::scalar<double>(0.1), 0.2)");
  CHECK_THAT(message_of<InvalidArgument>([&] { 2 * fill({2}, graph.constant(Tensor::scalar(0.1F))) + x; }),
             !ContainsSubstring("cast"));
  CHECK(run(where(x < 1, Tensor::scalar<double>(0.1), 0.2)) == Doubles{0.1, 0.2});
  CHECK_ERROR(x * cast<float>(x), InvalidArgument, "cast one of them");
}

}  // namespace
}  // namespace symgrad::test
