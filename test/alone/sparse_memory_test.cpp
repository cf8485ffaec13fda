// Each dense matrix here would take 20 GB or more, and so would the sets of a pattern that was found naively.
// The peak only grows, so each case is measured against what the ones before it reached.
#include "support/numbers.hpp"
#include "support/resident_memory.hpp"

namespace symgrad::test {
namespace {

constexpr std::int64_t variables = 200'000;

Doubles values_at_ones(const SparseMatrix& matrix, const Output& x) {
  return doubles(Session(x.graph()).run({{x, Doubles(x.shape()[0], 1)}}, {matrix.values})[0]);
}

TEST_CASE("a tridiagonal Hessian takes three passes, and memory linear in its variables") {
  const std::int64_t before = peak_resident_bytes();
  Graph graph;
  const Output x = graph.placeholder<double>("x", {variables});
  const Output heads = x[Slice{0, -1}];
  const SparseMatrix matrix = sparse_hessian(100 * square(x[Slice{1}] - square(heads)) + square(1 - heads), x);
  CHECK(matrix.passes == 3);
  Doubles expected(3 * variables - 2, -400);
  for (std::size_t i = 0; i < expected.size(); i += 3) expected[i] = 1002;
  expected.front() = 802;
  expected.back() = 200;
  CHECK(values_at_ones(matrix, x) == expected);
  CHECK(peak_resident_bytes() - before < 600 * variables);
}

TEST_CASE("a sum that is broadcast again does not make the search for a pattern quadratic") {
  const std::int64_t before = peak_resident_bytes();
  Graph graph;
  const Output x = graph.placeholder<double>("x", {variables});
  const SparseMatrix matrix = sparse_jacobian(reduce_sum(square(x + reduce_sum(x)) + cumsum(x)), x);
  CHECK(matrix.passes == 1);
  CHECK(std::ssize(matrix.rows) == variables);
  CHECK(peak_resident_bytes() - before < 600 * variables);
}

TEST_CASE("a pattern past a limit is refused before it takes memory") {
  const std::int64_t before = peak_resident_bytes();
  Graph graph;
  const Output x = graph.placeholder<double>("x", {30'000});
  const Output dense = graph.placeholder<double>("dense", {30'000, 30'000});
  const Output pair = graph.placeholder<double>("pair", {2});
  CHECK_ERROR(sparse_jacobian(matmul(dense, x), x), ResourceExhausted, this_line(), "900000000 entries");
  CHECK_ERROR(sparse_jacobian(matmul(x, dense), x), ResourceExhausted, this_line(), "900000000 entries");
  CHECK_ERROR(sparse_jacobian(broadcast_to(pair, {1 << 30, 2}), pair), ResourceExhausted, this_line(), "2^31 elements");
  const Output repeated = broadcast_to(reduce_sum(pair), {1'000'000'000});
  CHECK_ERROR(sparse_jacobian(repeated, pair), ResourceExhausted, this_line(), "2000000000 entries");
  CHECK(peak_resident_bytes() - before < 600 * variables);
}

TEST_CASE("a product with a dense matrix of placeholders does not store that matrix's pattern") {
  const std::int64_t before = peak_resident_bytes();
  Graph graph;
  const Output x = graph.placeholder<double>("x", {30'000});
  const Output y = reduce_sum(matmul(graph.placeholder<double>("dense", {30'000, 30'000}), x));
  CHECK(sparse_jacobian(y, x).rows.size() == 30'000);
  CHECK(peak_resident_bytes() - before < 600 * variables);
}

TEST_CASE("a scan whose steps each touch one element has a pattern in linear memory") {
  constexpr std::int64_t steps = 50'000;
  const std::int64_t before = peak_resident_bytes();
  Graph graph;
  const Output x = graph.placeholder<double>("x", {steps + 1});
  const auto step = [](const Outputs& carry, const Outputs& i) {
    const Output product = gather(carry[0], i[0]) * gather(carry[0], i[0] + 1);
    return ScanResult{{scatter_update(carry[0], stack({i[0]}), product)}, {}};
  };
  const Output y = scan(step, {x}, {range(0, graph.constant(steps))}).carry[0];
  CHECK(values_at_ones(sparse_jacobian(y, x), x) == Doubles(2 * steps + 1, 1));
  CHECK(std::ssize(sparse_hessian(square(y), x).rows) == 3 * steps + 1);
  CHECK(peak_resident_bytes() - before < 2000 * steps);
}

}  // namespace
}  // namespace symgrad::test
