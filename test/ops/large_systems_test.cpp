// Factorisations work on tiles of order 128, so these orders lie on both sides of one tile and of two.
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("factorisations and solves of many tiles give back the factors that a system was made of") {
  const int order = GENERATE(17, 128, 129, 300);
  const int sides = GENERATE(1, 130);
  CAPTURE(order, sides);
  std::mt19937 random(1);
  Graph graph;
  const Output noise = graph.constant(random_tensor(random, DType::float64, {order, order}, -0.05, 0.05));
  const Output lower = band_part(noise, -1, 0) + eye(graph, order, DType::float64);
  const Output definite = matmul(lower, lower, {.transpose_b = true});
  // Reversed rows need order / 2 exchanges.
  const Output general = reverse(definite, {0});
  const Output x = graph.constant(random_tensor(random, DType::float64, {order, sides}));

  Session session(graph);
  const auto check_same = [&](const Output& actual, const Output& expected) {
    CHECK(session.run({}, {reduce_max(abs(actual - expected))})[0].item<double>() < 1e-11);
  };
  check_same(cholesky(definite), lower);
  check_same(solve(general, matmul(general, x)), x);
  check_same(triangular_solve(lower, matmul(lower, x)), x);
  check_same(triangular_solve(lower, matmul(transpose(lower), x), {.adjoint = true}), x);
  const LogDeterminant determinant = log_determinant(general);
  check_same(determinant.log_abs, 2 * reduce_sum(log(diagonal(lower))));
  check_same(determinant.sign, graph.constant(order / 2 % 2 == 0 ? 1.0 : -1.0));
  // Only the last pivot is negative.
  const Output last = diagonal_matrix(one_hot(graph.constant(order - 1), order, graph.constant(9.0)));
  CHECK(std::isnan(session.run({}, {cholesky(definite - last)})[0].at<double>({0, 0})));
}

}  // namespace
}  // namespace symgrad::test
