// The matrix orders lie on both sides of the vector width, the leaf size and the block size.
#include "matrices.hpp"
#include "support/cores.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Matrices, "factorisations and solves give back what a system was made of") {
  dtype = GENERATE(DType::float32, DType::float64);
  const auto [order, sides] = GENERATE(table<int, int>(
      {{1, 1}, {2, 3}, {5, 1}, {7, 2}, {16, 33}, {17, 1}, {33, 9}, {64, 1}, {65, 130}, {129, 1}, {257, 17}, {530, 1}}));
  CAPTURE(dtype, order, sides);
  const Output lower = band_part(near_identity({order, order}), -1, 0);
  const Output upper = transpose(lower);
  const Output definite = matmul(lower, upper);
  // Reversed rows need order / 2 exchanges.
  const Output general = reverse(definite, {0});
  const Output x = noise({order, sides});
  const Output unread = band_part(fill({order, order}, value({not_a_number}, {})), 0, -1);
  const Output above = where(identity(order) > 0, 0, unread);
  const auto [sign, log_abs] = log_determinant(general);
  check_pairs({{cholesky(definite + above), lower},
               {cholesky_solve(lower + above, matmul(definite, x)), x},
               {solve(general, matmul(general, x)), x},
               {solve(general, matmul(transpose(general), x), {.adjoint = true}), x},
               {matmul(inverse(general), general), identity(order)},
               {triangular_solve(lower + above, matmul(lower, x)), x},
               {triangular_solve(lower + above, matmul(upper, x), {.adjoint = true}), x},
               {triangular_solve(transpose(lower + above), matmul(upper, x), {.lower = false}), x},
               {triangular_solve(upper + transpose(above), matmul(lower, x), {.lower = false, .adjoint = true}), x},
               {log_abs / order, 2 * reduce_mean(log(diagonal(lower)))},
               {sign, value({order / 2 % 2 == 0 ? 1.0 : -1.0}, {})}});
}

TEST_CASE_METHOD(Matrices, "a solve of a random matrix has a small residual, and its determinant is that of its QR") {
  dtype = DType::float64;
  const int order = GENERATE(3, 6, 20, 70, 600);
  const Output a = noise({order, order});
  const Output b = noise({order, 2});
  const Output x = solve(a, b);
  const Output scale = order * reduce_max(abs(x));
  check_pairs({{matmul(a, x) / scale, b / scale},
               {log_determinant(a).log_abs / (order * order), reduce_mean(log(abs(diagonal(qr(a).r)))) / order}});
}

TEST_CASE_METHOD(Matrices, "the gradient of cholesky equals its closed formula") {
  dtype = GENERATE(DType::float32, DType::float64);
  const int order = GENERATE(1, 4, 9, 64, 65, 100, 300);
  CAPTURE(dtype, order);
  const Output root = near_identity({2, order, order});
  const Output a = matmul(root, root, {.transpose_b = true});
  const Output gradient = gradients(cholesky(a), {a}, {.seed = noise({2, order, order})})[0];
  const Node node = gradient.node();
  REQUIRE(node.op().name == "CholeskyGrad");
  check_pairs({{gradient, node.op().expand(node)[0]}});
  CHECK(run(reduce_max(abs(gradient - matrix_transpose(gradient)))) == Doubles{0});
}

TEST_CASE_METHOD(Matrices, "the gradients of a large triangular solve and of qr skip half of their products") {
  dtype = GENERATE(DType::float32, DType::float64);
  const bool lower = GENERATE(true, false);
  const auto [order, sides] = GENERATE(table<int, int>({{257, 1}, {300, 70}}));
  CAPTURE(dtype, lower, order, sides);
  const Output a = near_identity({order, order});
  const Output x = triangular_solve(a, noise({order, sides}), {.lower = lower});
  const Output db = triangular_solve(a, ones_like(x), {.lower = lower, .adjoint = true});
  const Output expected = band_part(-matmul(db, x, {.transpose_b = true}), lower ? -1 : 0, lower ? 0 : -1);
  CHECK(count_of("MatMulTriangle", plan_of(slope(x, a))) == 1);
  const auto [q, r] = qr(a);
  const Output weights = noise({order, order});
  check_pairs({{slope(x, a), expected}, {slope(weights * matmul(q, r), a), weights}});
}

TEST_CASE_METHOD(Matrices, "qr gives orthonormal columns and a triangle") {
  dtype = GENERATE(DType::float32, DType::float64);
  const auto [rows, columns] = GENERATE(table<int, int>({{1, 1},
                                                         {1, 5},
                                                         {5, 1},
                                                         {4, 3},
                                                         {3, 4},
                                                         {9, 9},
                                                         {32, 32},
                                                         {33, 33},
                                                         {40, 200},
                                                         {64, 100},
                                                         {300, 7},
                                                         {200, 70},
                                                         {130, 130}}));
  CAPTURE(dtype, rows, columns);
  const Output a = noise({rows, columns});
  const auto [q, r] = qr(a);
  const Outputs full = apply_op(q.node().op(), {a}, {{"full_matrices", true}});
  check_pairs({{matmul(q, r), a},
               {matmul(q, q, {.transpose_a = true}), identity(std::min(rows, columns))},
               {matmul(full[0], full[1]), a},
               {matmul(full[0], full[0], {.transpose_a = true}), identity(rows)}});
  check_close(run(r), run(r, false), 0, tolerance());
  CHECK((count_of("QrTriangle", plan_of(r)) > 0) == (rows * columns > 64));
  for (const Output& upper : {r, full[1]}) CHECK(run(reduce_max(abs(upper - band_part(upper, 0, -1)))) == Doubles{0});
}

TEST_CASE_METHOD(Matrices, "qr has LAPACK's signs") {
  dtype = DType::float64;
  check(qr(value({3, 1, 4, 2}, {2, 2})).r, {-5, -2.2, 0, 0.4});
  check(qr(value({-3, 1, 4, 2}, {2, 2})).q, {-0.6, 0.8, 0.8, 0.6});
  check(qr(value({2, 1, 0, -3}, {2, 2})).r, {2, 1, 0, -3});
}

TEST_CASE_METHOD(Matrices, "the gradient of qr needs no known shape") {
  dtype = DType::float64;
  const Shape shape = GENERATE(Shape{5, 3}, Shape{3, 3}, Shape{3, 5});
  const auto gradient_at = [](const Output& a) {
    const auto [q, r] = qr(a);
    return slope(matmul(sin(q), r * r), a);
  };
  const Output known = noise(shape);
  const Output fed = graph.placeholder<double>("fed", {any, any});
  check_close(Session(graph).run({{fed, tensor_of(dtype, run(known), shape)}}, {gradient_at(fed)})[0],
              run(gradient_at(known)), 1e-11);
  check_close(run_exported(gradient_at(known)), run(gradient_at(known)), 1e-11);
}

Outputs all_factorisations(const Output& a, const Output& b) {
  const Output definite = matmul(a, a, {.transpose_b = true});
  Outputs results = {cholesky(definite),
                     solve(a, b),
                     solve(a, b, {.adjoint = true}),
                     triangular_solve(a, b),
                     qr(a).q,
                     qr(a).r,
                     inverse(a),
                     log_determinant(a).log_abs};
  for (std::size_t i = 0, count = results.size(); i < count; ++i) {
    results.push_back(gradients(results[i] * results[i], {a})[0]);
  }
  return results;
}

TEST_CASE_METHOD(Matrices, "factorisations give the same bits on any number of threads") {
  dtype = GENERATE(DType::float32, DType::float64);
  const auto [count, order] = GENERATE(table<int, int>({{1, 270}, {3, 70}, {20, 40}, {300, 4}}));
  const Outputs results = all_factorisations(near_identity({count, order, order}), noise({count, order, order}));
  const AssumedCores cores(5);
  std::vector<std::vector<Doubles>> runs;
  for (const int threads : {1, 2, 5}) {
    Session session(graph, {.threads = threads});
    session.initialize_variables();
    runs.emplace_back();
    for (const Tensor& result : session.run({}, results)) runs.back().push_back(doubles(result));
  }
  CHECK((runs[0] == runs[1] && runs[0] == runs[2]));
}

TEST_CASE_METHOD(Matrices, "small factorisations run in lanes or as scalars, and agree with their kernels") {
  dtype = GENERATE(DType::float32, DType::float64);
  const auto [count, order] = GENERATE(table<int, int>({{1, 2}, {1, 6}, {2, 3}, {37, 1}, {37, 3}, {37, 8}}));
  CAPTURE(dtype, count, order);
  // Each matrix has its rows in another order.
  const Output shuffle = one_hot(top_k(noise({count, order}), order).indices, order, value({1}, {}));
  const Output a = matmul(shuffle, near_identity({count, order, order})) + 0.25 * identity(order);
  const Outputs results = all_factorisations(a, noise({count, order, 2}));
  for (const Output& y : results) {
    const Doubles expected = run(y, false);
    const double size = std::abs(std::ranges::max(expected, {}, [](double x) { return std::abs(x); }));
    check_close(run(y), expected, 0, 10 * tolerance() * std::max(size, 1.0));
  }
  for (int i = 0; count > 8 && i < 8; ++i) {
    const std::string plan = plan_of(results[i]);
    INFO(plan);
    CHECK(count_of("Lanes", plan) > 0);
  }
}

TEST_CASE_METHOD(Matrices, "the batches of solves broadcast") {
  dtype = DType::float64;
  const int order = GENERATE(2, 9);
  const auto [a_batch, b_batch] = GENERATE(table<std::vector<std::int64_t>, std::vector<std::int64_t>>(
      {{{}, {3, 2}}, {{3, 2}, {}}, {{3, 1}, {2}}, {{1}, {3, 2}}}));
  const auto shaped = [&](std::vector<std::int64_t> batch, int columns) {
    batch.insert(batch.end(), {order, columns});
    return Shape(batch);
  };
  const Output a = near_identity(shaped(a_batch, order));
  const Output b = noise(shaped(b_batch, 2));
  const Output whole_a = broadcast_to(a, {3, 2, order, order});
  const Output whole_b = broadcast_to(b, {3, 2, order, 2});
  const Output x = solve(a, b);
  const Output expected = solve(whole_a, whole_b);
  check(x, run(expected), 1e-14);
  check(slope(sin(x), a), run(slope(sin(expected), a)), 1e-13);
  check(slope(sin(x), b), run(slope(sin(expected), b)), 1e-13);
  check(cholesky_solve(a, b), run(cholesky_solve(whole_a, whole_b)), 1e-14);
  const Output vector = noise({order});
  check(solve(a, vector), run(matmul(inverse(a), vector)), 1e-14);
}

TEST_CASE("a solve of unknown batches broadcasts in a GraphDef too") {
  Graph graph;
  const Output a = graph.placeholder<double>("a", {any, 1, 1});
  const Output b = graph.placeholder<double>("b", {any, 1, 1});
  const Output x = solve(a, b);
  const Graph read = import_graph_def(to_graph_def(graph, {.outputs = {x}}));
  const Tensor one = tensor_of(DType::float64, {2}, {1, 1, 1});
  const Tensor two = tensor_of(DType::float64, {4, 8}, {2, 1, 1});
  const Output y = read.output(x.name());
  CHECK(y.node().inputs()[0].node().op().name == "BroadcastTo");
  check_close(Session(read).run({{read.output("a"), one}, {read.output("b"), two}}, {y})[0], {2, 4});
  check_close(Session(read).run({{read.output("a"), two}, {read.output("b"), one}}, {y})[0], {0.5, 0.25});
}

}  // namespace
}  // namespace symgrad::test
