#include "matrices.hpp"

namespace symgrad::test {
namespace {

struct Fits : Evaluation {
  Fits() { dtype = DType::float64; }
  Output of(const Doubles& a, const Doubles& b) {
    return least_squares(value(a, {b.size(), a.size() / b.size()}), value(b));
  }
};

TEST_CASE_METHOD(Fits, "a fit is the shortest of the best solutions") {
  dtype = GENERATE(DType::float32, DType::float64);
  check(of({1, 0, 1, 1, 1, 2}, {1, 2, 4}), {5.0 / 6, 1.5});
  check(of({1, 2, 2}, {9}), {1, 2, 2});
  check(of({1, 100, 2, 200, 3, 300}, {1, 2, 3}), {1.0 / 10001, 100.0 / 10001});
  check(of({1, 2, 3, 2, 4, 6}, {5, 0}), {1.0 / 14, 2.0 / 14, 3.0 / 14});
  check(of({0, 1, 0, 1}, {1, 3}), {0, 2}, 1e-15);
  check(of({0, 0, 0, 0}, {1, 3}), {0, 0});
  // The columns are dependent only up to the rounding of the dtype.
  check(of({0.1, 0.3, 0.7, 2.1, 1.1, 3.3}, {1, 7, 11}), {1, 3});
}

TEST_CASE_METHOD(Fits, "the scale of a column does not change the rank") {
  check(of({1e150, 0, 1e150, 1e-150, 1e150, 2e-150}, {1, 2, 4}), {5e-150 / 6, 1.5e150});
  for (const double scale : {1e300, 1e-300})
    check(of({scale, 0, 0, scale, scale, scale}, {scale, scale, 5 * scale}), {2, 2});
}

TEST_CASE_METHOD(Fits, "batches of fits broadcast, and may be empty") {
  check(least_squares(value({1, 1, 2, 2}, {2, 1, 2, 1}), value({1, 3, 4, 8, 0, 2}, {3, 2, 1})), {2, 6, 1, 1, 3, 0.5});
  const Output for_vector = least_squares(value({1, 1, 2, 2}, {2, 2, 1}), value({1, 3}));
  CHECK(for_vector.shape() == Shape{2, 1});
  check(for_vector, {2, 1});
  check(least_squares(value({}, {0, 2}), value({}, {0})), {0, 0});
  check(least_squares(value({}, {2, 0}), value({1, 2})), {});
  check(least_squares(value({1, 2}, {2, 1}), value({}, {2, 0})), {});
}

TEST_CASE("large fits of any rank leave a residual that the columns cannot reach, and are in the span of the rows") {
  const auto [rows, columns] = GENERATE(std::pair(300, 70), std::pair(70, 300), std::pair(150, 150));
  const int rank = GENERATE(33, 150);
  std::mt19937 random(1);
  Graph graph;
  const auto noise = [&](const Shape& shape) { return graph.constant(random_tensor(random, DType::float64, shape)); };
  const Output a = matmul(noise({rows, rank}), noise({rank, columns}));
  const Output shortest = matmul(a, noise({rows, 2}), {.transpose_a = true});
  const Output u = slice(svd(a).u, {Slice{}, Slice{.stop = rank}});
  const Output other = noise({rows, 2});
  const Output unreachable = other - matmul(u, matmul(u, other, {.transpose_a = true}));
  const auto found = Session(graph).run({}, {least_squares(a, matmul(a, shortest) + unreachable), shortest});
  check_normwise(doubles(found[0]), doubles(found[1]), 1e-10);
}

TEST_CASE("a matrix that a batch shares gets the sum of the gradients of its copies") {
  const Shape shape = GENERATE(Shape{4, 2}, Shape{1, 4, 2}, Shape{2, 1, 4, 5}, Shape{3, 4, 2});
  std::mt19937 random(1);
  const Tensor sides = random_tensor(random, DType::float64, {2, 3, 4, 2});
  const auto found = evaluate(random_tensor(random, DType::float64, shape), [&](const Output& a) {
    const auto slope = [&](const Output& matrices) {
      return slope_of(sin(least_squares(matrices, a.graph().constant(sides))), a);
    };
    return Outputs{slope(a), slope(broadcast_to(a, {2, 3, 4, dim(a, -1)}))};
  });
  check_normwise(found[0], found[1], 1e-13);
}

TEST_CASE("a fit, its gradient and a second fit share one factorisation") {
  Graph graph;
  const Output a = graph.placeholder<float>("a", {40, 10});
  const Output y = least_squares(a, a * a) + least_squares(a, sin(a));
  std::mt19937 random(1);
  Profiler profiler;
  Session(graph).run({{a, random_tensor(random, DType::float32, a.shape())}}, {y, slope_of(y * y, a)});
  const auto is_factorisation = [](const auto& row) { return row.type == "PseudoInverse"; };
  CHECK(std::ranges::count_if(profiler.profile().ops, is_factorisation) == 1);
}

}  // namespace
}  // namespace symgrad::test
