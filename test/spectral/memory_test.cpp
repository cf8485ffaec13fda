// Memory grows with the operands, and not with the threads or with a batch that shares one matrix.
#include "matrices.hpp"

namespace symgrad::test {
namespace {

// The peak memory of a run, over the size of `value`. The run must find that `error` is 0.
double relative_peak(const Tensor& value, const OfMatrix& error) {
  Profiler profiler;
  const auto outputs = [&](const Output& x) { return Outputs{error(x)}; };
  CHECK(largest(evaluate(value, outputs, {.threads = 16})[0]) < 1e-9);
  const auto bytes = static_cast<double>(value.shape().elements() * size_of(value.dtype()));
  return static_cast<double>(profiler.profile().peak_bytes) / bytes;
}

TEST_CASE("the svd of a few tall matrices takes a small multiple of their memory") {
  const Shape shape = GENERATE(Shape{4, 50'000, 5}, Shape{1'000'000, 1});
  std::mt19937 random(1);
  const auto error = [](const Output& a) {
    const auto [u, s, v] = svd(a);
    return reduce_max(abs(matmul(u * expand_dims(s, -2), v, {.transpose_b = true}) - a));
  };
  CHECK(relative_peak(random_tensor(random, DType::float64, shape), error) < 20);
}

TEST_CASE("the gradient of many fits with one matrix makes no matrix for each") {
  const bool by_vmap = GENERATE(false, true);
  std::mt19937 random(1);
  const Tensor matrix = random_tensor(random, DType::float64, {100, 50});
  const auto error = [&](const Output& sides) {
    const Output a = sides.graph().constant(matrix);
    const auto fit = [&](const Outputs& b) { return Outputs{least_squares(a, b[0])}; };
    const Output x = by_vmap ? vmap(fit, {sides})[0] : fit({sides})[0];
    return slope_of(x, a) - slope_of(fit({reduce_sum(sides, {.axes = {0}})})[0], a);
  };
  CHECK(relative_peak(random_tensor(random, DType::float64, {5000, 100, 1}), error) < 20);
}

}  // namespace
}  // namespace symgrad::test
