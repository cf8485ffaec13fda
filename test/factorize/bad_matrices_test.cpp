#include "matrices.hpp"

namespace symgrad::test {
namespace {

// One case for each code path: scalars, lanes, a task per matrix, and threads that share a matrix.
#define BATCHES_AND_ORDERS GENERATE(table<int, int>({{2, 2}, {40, 3}, {20, 12}, {2, 100}}))

/// For each matrix of a batch, the share of its elements that are NaN.
Doubles shares_of_nan(const Output& x) {
  return Evaluation::run(reduce_mean(cast<double>(not_equal(x, x)), {.axes = {1, 2}}));
}

Doubles only_second(int count, double share) {
  Doubles shares(count);
  shares[1] = share;
  return shares;
}

/// `a` with these elements of its second matrix replaced.
Output with_second(const Output& a, const Output& is_replaced, const Input& value) {
  const Output is_second = reshape(equal(range(0, dim(a, 0)), 1), {-1, 1, 1});
  return where(logical_and(is_second, is_replaced), value, a);
}

TEST_CASE_METHOD(Matrices, "a singular matrix is an error, or by an option NaN for itself alone") {
  dtype = GENERATE(DType::float32, DType::float64);
  const auto [count, order] = BATCHES_AND_ORDERS;
  CAPTURE(dtype, count, order);
  const Output regular = near_identity({count, order, order});
  const Output a = with_second(regular, equal(range(graph.constant(0), order), order / 2), 0);
  const Output b = noise({count, order, 1});
  CHECK_ERROR(run(solve(a, b)), InvalidArgument, this_line(), "MatrixSolve", "matrix 1 of", "not invertible");
  CHECK_ERROR(run(inverse(a), false), InvalidArgument, this_line(), "matrix 1 of", "not invertible");
  CHECK_ERROR(run(slope(log_determinant(a).log_abs, a)), InvalidArgument, this_line(), "matrix 1 of", "not invertible");
  CHECK(run(log_determinant(a).sign)[1] == 0);
  CHECK(run(log_determinant(a).log_abs)[1] == -inf);

  const Output x = solve(a, b, {.nan_if_singular = true});
  CHECK(shares_of_nan(x) == only_second(count, 1));
  CHECK(shares_of_nan(slope(x * x, a)) == only_second(count, 1));
  CHECK(shares_of_nan(slope(x, b)) == only_second(count, 1));
  const Output masked = where(equal(x, x), x, 0);
  const Output expected = with_second(solve(regular, b), graph.constant(true), 0);
  check(masked, run(expected), 1e-5);
  check(slope(masked, a), run(slope(expected, regular)), 1e-5);
}

TEST_CASE_METHOD(Matrices, "a matrix that is not positive definite has a lower triangle of NaN") {
  dtype = GENERATE(DType::float32, DType::float64);
  const auto [count, order] = BATCHES_AND_ORDERS;
  const int place = GENERATE_COPY(0, order - 1);
  const double bad = GENERATE(-1.0, 0.0, not_a_number, -inf);
  CAPTURE(dtype, count, order, place, bad);
  const Output is_bad = diagonal_matrix(one_hot(graph.constant(place), order, graph.constant(1.0))) > 0;
  const Output a = with_second(diagonal_matrix(noise({count, order}) + 2), is_bad, bad);
  check_close(shares_of_nan(cholesky(a)), only_second(count, (order + 1.0) / (2 * order)), 1e-12);
  CHECK(shares_of_nan(slope(cholesky(a), a)) == only_second(count, 1));
}

TEST_CASE_METHOD(Matrices, "a NaN in a matrix reaches its own results, and no others") {
  const auto [count, order] = BATCHES_AND_ORDERS;
  const int row = GENERATE_COPY(0, order - 1);
  CAPTURE(count, order, row);
  // The rest of its column is zero.
  const Output is_bad = equal(reshape(range(graph.constant(0), order * order), {order, order}), row * order);
  const Output a = with_second(reverse(diagonal_matrix(noise({count, order}) + 2), {1}), is_bad, not_a_number);
  const Output log_abs = reshape(log_determinant(a).log_abs, {-1, 1, 1});
  for (const Output& y : {solve(a, noise({count, order, 1})), inverse(a), log_abs, qr(a).q}) {
    const Doubles shares = shares_of_nan(y);
    CHECK(shares[1] > 0);
    CHECK(std::ranges::count(shares, 0.0) == count - 1);
  }
}

TEST_CASE_METHOD(Matrices, "an infinity in a matrix leaves the others alone") {
  const auto [count, order] = BATCHES_AND_ORDERS;
  const Output regular = near_identity({count, order, order});
  const Output a = with_second(regular, graph.constant(true), inf);
  check_close(run(qr(a).r[0]), run(qr(regular).r[0]), 0, 1e-6);
  check_close(run(inverse(a)[0]), run(inverse(regular)[0]), 0, 1e-6);
  for (const Output& y : {qr(a).r, inverse(a), cholesky(a)}) CHECK(shares_of_nan(y)[1] > 0);
}

TEST_CASE_METHOD(Matrices, "qr takes any rank and scale") {
  dtype = GENERATE(DType::float32, DType::float64);
  const auto [count, order] = BATCHES_AND_ORDERS;
  const double scale = std::pow(dtype == DType::float32 ? 1e28 : 1e280, GENERATE(-1, 0, 1));
  const int rank = GENERATE(0, 1, 200);
  CAPTURE(dtype, count, order, scale, rank);
  const Output a = matmul(noise({count, order + 1, rank}), noise({count, rank, order}));
  const auto [q, r] = qr(a * scale);
  check_pairs({{matmul(q, r / scale), a},
               {matmul(q, q, {.transpose_a = true}), broadcast_to(identity(order), {count, order, order})}});
}

TEST_CASE_METHOD(Matrices, "qr stays orthogonal on a long constant column") {
  const int rows = 1'000'000;
  const Output a = concat({broadcast_to(value({0.7}), {rows, 1}), noise({rows, 1}) + 1}, 1);
  const Output q = cast<double>(qr(a).q);
  check_close(run(matmul(q, q, {.transpose_a = true})), {1, 0, 0, 1}, 0, 5e-6);
}

TEST_CASE_METHOD(Matrices, "an ill-conditioned system has a small residual") {
  dtype = DType::float64;
  const int order = GENERATE(6, 11);
  const Output places = cast<double>(range(graph.constant(0), order)) + value({0.5}, {});
  const Output hilbert = 1 / (expand_dims(places, 1) + places);
  const Output b = reduce_sum(hilbert, {.axes = {1}});
  check_pairs({{matmul(hilbert, solve(hilbert, b)), b}, {matmul(hilbert, cholesky_solve(cholesky(hilbert), b)), b}});
}

TEST_CASE_METHOD(Matrices, "a float32 covariance with a small jitter has the factor that it has in float64") {
  const int order = GENERATE(65, 200, 300);
  const Output times = cast<float>(range(graph.constant(0), order)) / value({static_cast<double>(order)}, {});
  const Output a = exp(-square(expand_dims(times, 1) - times)) + 2e-6 * identity(order);
  check_pairs({{cholesky(a), cast<float>(cholesky(cast<double>(a)))}});
  if (order <= 256) check_pairs({{solve(a, times), cast<float>(solve(cast<double>(a), cast<double>(times)))}});
}

TEST_CASE("empty matrices and batches have empty factors, and a determinant of 1") {
  Graph graph;
  const Output a = graph.placeholder<float>("a", {any, any, any});
  const Output b = graph.placeholder<float>("b", {any, any, any});
  Session session(graph);
  const auto [count, order, sides] = GENERATE(table<int, int, int>({{0, 3, 2}, {2, 0, 2}, {0, 0, 0}}));
  const Tensor matrices = tensor_of(DType::float32, {}, {count, order, order});
  const Tensor right = tensor_of(DType::float32, {}, {count, order, sides});
  for (const Output& y : {cholesky(a), inverse(a), qr(a).q, qr(b).r, solve(a, b), triangular_solve(a, b)}) {
    for (const Tensor& result :
         session.run({{a, matrices}, {b, right}}, {y, gradients(y, {a})[0], gradients(y, {b})[0]})) {
      CHECK(result.shape().elements() == 0);
      CHECK(result.shape()[0] == count);
    }
  }
  CHECK(doubles(session.run({{a, matrices}}, {determinant(a)})[0]) == Doubles(count, 1));
  const Tensor no_columns = tensor_of(DType::float32, {}, {1, 2, 0});
  const Output full_q = apply_op(qr(b).q.node().op(), {b}, {{"full_matrices", true}})[0];
  CHECK(doubles(session.run({{b, no_columns}}, {full_q})[0]) == Doubles{1, 0, 0, 1});
  CHECK(session.run({{b, no_columns}}, {qr(b).q})[0].shape() == Shape{1, 2, 0});
}

TEST_CASE("matrices of the wrong shape are refused with the user's line") {
  Graph graph;
  const Output a = graph.placeholder<float>("a", {any, any});
  const Output b = graph.placeholder<float>("b", {any, any});
  const Tensor square = tensor_of(DType::float32, {1, 0, 0, 1}, {2, 2});
  const Tensor tall = tensor_of(DType::float32, {1, 2, 3, 4, 5, 6}, {3, 2});
  Session session(graph);
  CHECK_ERROR(session.run({{a, tall}, {b, tall}}, {solve(a, b)}), InvalidArgument, this_line(), "square");
  CHECK_ERROR(session.run({{a, square}, {b, tall}}, {solve(a, b)}), InvalidArgument, this_line(), "rows of rhs");
  CHECK_ERROR(session.run({{a, tall}}, {inverse(a)}), InvalidArgument, this_line(), "square");
  CHECK_ERROR(qr(a[0]), InvalidArgument, this_line(), "rank");
  CHECK_ERROR(cholesky_solve(graph.constant(square), graph.constant(tall)), InvalidArgument, this_line(), "rows");
  const Output full_q = apply_op(qr(a).q.node().op(), {a}, {{"full_matrices", true}})[0];
  CHECK_ERROR(gradients(full_q, {a}), InvalidArgument, "full_matrices");
}

}  // namespace
}  // namespace symgrad::test
