// Ops that read 16-bit weights without a widened copy.
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct Weights {
  DType dtype = GENERATE(DType::float16, DType::bfloat16);
  std::mt19937 random{3};
  Graph graph;

  Variable add(const Shape& shape, DType stored) {
    return graph.variable(fmt::format("v{}", graph.variables().size()), random_tensor(random, stored, shape));
  }
  std::vector<Tensor> run(const Outputs& fetches, const SessionOptions& options = {}) const {
    Session session(graph, options);
    session.initialize_variables();
    return session.run({}, fetches);
  }
  // The most memory that the run's own values take.
  std::int64_t working_bytes(const Outputs& fetches) const {
    Session session(graph, {.threads = 1});
    session.initialize_variables();
    const Profiler profiler;
    session.run({}, fetches);
    return profiler.profile().peak_bytes;
  }
};

TEST_CASE_METHOD(Weights, "products of 16-bit operands agree with those of their widened copies") {
  const std::vector<std::array<int, 3>> sizes = {{1, 576, 200}, {1, 4200, 37}, {1, 19, 2100},   {3, 531, 67},
                                                 {8, 64, 129},  {9, 77, 131},  {100, 600, 150}, {300, 70, 1},
                                                 {2100, 21, 5}, {1, 1100, 1},  {60, 0, 60},     {50, 1100, 300}};
  for (const auto [m, k, n] : sizes) {
    for (int choice = 0; choice < 12; ++choice) {
      const MatMulOptions options = {choice % 2 == 1, choice / 2 % 2 == 1};
      const int which = choice / 4;
      INFO(m << " x " << k << " x " << n << ", choice " << choice);
      graph = Graph();
      const Variable a = add(options.transpose_a ? Shape{k, m} : Shape{m, k}, which == 0 ? DType::float32 : dtype);
      const Variable b = add(options.transpose_b ? Shape{n, k} : Shape{k, n}, which == 1 ? DType::float32 : dtype);
      const Output product = matmul(cast<float>(a), cast<float>(b), options);
      const Tensor result = run({product}, {.threads = 1})[0];
      const Output exact = matmul(cast<double>(a), cast<double>(b), options);
      check_close(doubles(result), doubles(run({exact})[0]), 0, 2e-6 * std::sqrt(k + 100));
      CHECK(detail::same_bits(run({product}, {.threads = 5})[0], result));
    }
  }
}

TEST_CASE_METHOD(Weights, "batches, views and einsum read 16-bit operands too") {
  const Output x = add({3, 20, 48}, DType::float32);
  const Output w = cast<float>(add({3, 96, 70}, dtype));
  const Output every_second = slice(w, {Slice{}, Slice{.step = 2}, Slice{1, {}, 2}});
  const Output part = slice(w, {Slice{}, Slice{5, 53}, Slice{3}});
  const Outputs products = {matmul(x, part), matmul(x, every_second), einsum("hbk,hkn->bhn", {x, part}),
                            matmul(gather(x, 1), transpose(reshape(w, {420, 48})))};
  const std::vector<Tensor> expected = run(products, {.optimize = false});
  const std::vector<Tensor> results = run(products);
  for (std::size_t i = 0; i < products.size(); ++i) check_close(doubles(results[i]), doubles(expected[i]), 0, 1e-5);
}

TEST_CASE_METHOD(Weights, "no run keeps a widened copy of a weight") {
  constexpr int side = 1024;
  const Variable stored = add({side, side}, dtype);
  const Output weights = cast<float>(stored);
  const Output x = add({GENERATE(1, 20), side}, DType::float32);
  const auto repeated = [&](const Outputs& carry, const Outputs& /*row*/) {
    return ScanResult{{tanh(matmul(carry[0], transpose(weights))) + gather(weights, argmax(carry[0], 1))}};
  };
  const Output looped = scan(repeated, {x}, {range(0, graph.constant(3))}).carry[0];
  const Output in_16_bits = cast<float>(matmul(cast(x, dtype), stored));
  const Output branched =
      cond(reduce_sum(square(x)) > 0, [&] { return Outputs{matmul(x, weights)}; }, [&] { return Outputs{x}; })[0];
  const auto layer = [](const Outputs& carry, const Outputs& row) { return ScanResult{{matmul(carry[0], row[0])}}; };
  const Output layered = scan(layer, {x}, {cast<float>(add({2, side, side}, dtype))}).carry[0];
  const Output bags = sparse_segment_mean(weights, argmax(x, 1), argmax(x, 1) * 0, 1) * x;
  for (const Output& y : {matmul(x, weights), matmul(x, weights, {.transpose_b = true}), in_16_bits, looped, branched,
                          layered, bags, matmul(weights, transpose(x)), gather(weights, argmax(x, 1)) * x}) {
    INFO(to_string(y));
    const Outputs fetches = {y, gradients(reduce_sum(square(y)), {x})[0]};
    CHECK(working_bytes(fetches) < 2 * side * side);
  }
  for (const Output& y : {looped, branched, layered, bags}) {
    check_close(doubles(run({y})[0]), doubles(run({y}, {.optimize = false})[0]), 0, 2e-2);
  }
}

TEST_CASE_METHOD(Weights, "bags read 16-bit rows of any width") {
  const Output table = cast<float>(add({3000, GENERATE(3, 16, 75, 131)}, dtype));
  const Output sums = sparse_segment_sum(table, std::vector{2999, 0, 7, 2999}, std::vector{0, 0, 2, 2});
  CHECK(doubles(run({sums})[0]) == doubles(run({sums}, {.optimize = false})[0]));
}

}  // namespace
}  // namespace symgrad::test
