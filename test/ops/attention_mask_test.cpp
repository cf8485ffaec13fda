// Masked elements must not affect attention, whatever their values.
#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Evaluation, "a masked value of NaN reaches neither the result of attention nor its gradients") {
  const Output query = value({1}, {1, 1});
  const Output keys = value({0, 0, 0}, {3, 1});
  const Output values = value({2, 4, not_a_number}, {3, 1});
  const Output y = attention(query, keys, values, {.mask = value({1, 1, 0}) > 0});
  check(y, {3});
  check(slope(y, query), {0});
  check(slope(y, keys), {-0.5, 0.5, 0});
  check(slope(y, values), {0.5, 0.5, 0});
  CHECK(std::isnan(run(attention(query, keys, values, {.mask = value({1, 0, 1}) > 0}))[0]));
  CHECK(std::isnan(run_exported(attention(query, keys, values, {.mask = value({1, 0, 1}) > 0}))[0]));
  CHECK(run(attention(query, keys, value({2, inf, not_a_number}, {3, 1}), {.mask = value({1, 1, 0}) > 0}))[0] == inf);
}

TEST_CASE_METHOD(Evaluation, "padded queries, keys and values change no bit of attention or its gradients") {
  dtype = GENERATE(DType::float32, DType::float64);
  const double largest = dtype == DType::float32 ? 3e38 : 1e308;
  const double padding = GENERATE_COPY(as<double>{}, not_a_number, -inf, largest);
  const bool causal = GENERATE(false, true);
  constexpr int length = 70;
  constexpr int real = 53;
  const Output is_real = range(0, graph.constant(Tensor::scalar(length))) < real;
  const Output is_real_row = expand_dims(is_real, 1);
  // Under the causal mask, padded queries see the padding, but nothing uses their results.
  const AttentionOptions options =
      causal ? AttentionOptions{.causal = true} : AttentionOptions{logical_and(is_real, is_real_row)};
  const auto derivatives_with = [&](double filler) {
    std::mt19937 random(1);
    Outputs x;
    for (int i = 0; i < 3; ++i)
      x.push_back(
          where(is_real_row, value(doubles(random_tensor(random, dtype, {2, length, 5})), {2, length, 5}), filler));
    const Output y = attention(x[0], x[1], x[2], options);
    const Output used = causal ? where(is_real_row, y, 0) : y;
    const Output first = stack(Inputs(gradients(square(used), x)));
    const Output second = stack(Inputs(gradients(square(first), x)));
    return std::pair(concat({expand_dims(used, 0), first}, 0), second);
  };
  const auto [clean, clean_second] = derivatives_with(0);
  const auto [dirty, dirty_second] = derivatives_with(padding);
  check_close(run(dirty), run(clean), 0);
  check_close(run_exported(dirty), run(clean), tolerance(), tolerance());
  check_close(run(dirty_second), run(clean_second), tolerance(), tolerance());
}

TEST_CASE_METHOD(Evaluation, "a query that sees NaN leaves the keys that it does not see alone") {
  const Output keys = value({not_a_number, 0, 0}, {3, 1});
  const Output values = value({1, 2, 4}, {3, 1});
  const Output y = attention(value({1, 1}, {2, 1}), keys, values, {.mask = value({1, 0, 0, 0, 1, 1}, {2, 3}) > 0});
  check(slice(y, {1}), {3});
  check(slice(slope(y, keys), {Slice{1}}), {-0.5, 0.5});
  check(slice(slope(y, values), {Slice{1}}), {0.5, 0.5});
  CHECK(std::isnan(run(slope(y, values))[0]));
}

TEST_CASE_METHOD(Evaluation, "masked rows of NaN do not reach the weights of an attention layer") {
  const layers::MultiHeadAttention layer("attention", 2);
  const Output mask = value({1, 1, 0, 0, 0, 0}, {2, 3}) > 0;
  const auto loss_with = [&](double filler) {
    const Output memory = value({1, 2, 3, -1, filler, filler}, {1, 3, 2});
    return square(layer(value({0.5, 1, filler, filler}, {1, 2, 2}), {memory, mask}));
  };
  const Output clean = loss_with(7);
  const Output dirty = loss_with(not_a_number);
  for (const Variable& weight : layer.variables()) check_close(run(slope(dirty, weight)), run(slope(clean, weight)), 0);
}

}  // namespace
}  // namespace symgrad::test
