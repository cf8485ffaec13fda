#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

struct Factors : Evaluation {
  std::mt19937 random{1};

  Output any_value(const Shape& shape) { return value(doubles(random_tensor(random, dtype, shape)), shape); }
};

int count_of(std::string_view word, std::string_view text) {
  int count = 0;
  for (auto place = text.find(word); place != std::string_view::npos; place = text.find(word, place + 1)) ++count;
  return count;
}

TEST_CASE_METHOD(Factors, "ops that share a factorisation agree with those that do not") {
  dtype = GENERATE(DType::float32, DType::float64);
  const int order = GENERATE(8, 37, 150, 270);
  const Output a = transpose(any_value({order, order, 2}), {2, 1, 0});
  const Output b = any_value({2, order, 3});
  const auto [sign, log_abs] = log_determinant(a);
  for (const Output& y : {solve(a, b), solve(a, b, {.adjoint = true}), inverse(a), sign, log_abs})
    check_close(run(y), run(y, false), tolerance(), 1e-9);
}

TEST_CASE_METHOD(Factors, "a solve, its gradient and the steps of a loop share one factorisation") {
  dtype = DType::float64;
  const Output a = any_value({40, 40});
  const auto step = [&](const Outputs& carry, const Outputs& row) {
    return ScanResult{{sin(solve(a, carry[0] + row[0]))}};
  };
  const Output last = scan(step, {solve(a, any_value({40}))}, {any_value({3, 40})}).carry[0];
  const Output gradient = slope(last + trace(inverse(a)), a) * log_determinant(a).sign;
  check_close(run(gradient), run(gradient, false), 1e-8);
  Session session(graph);
  session.initialize_variables();
  Profiler profiler;
  session.run({}, {gradient});
  INFO(profiler.plan());
  CHECK(count_of("LuFactors", profiler.plan()) == 1);
}

TEST_CASE_METHOD(Factors, "only a use of a singular matrix's factors fails") {
  const Output a = graph.placeholder<float>("a", {any, any});
  const Output rows = graph.placeholder<float>("rows", {any, any});
  const auto step = [&](const Outputs&, const Outputs& row) { return ScanResult{{}, {solve(a, row[0])}}; };
  const Output solved = scan(step, {}, {rows}).ys[0];
  Session session(graph);
  const Tensor singular = tensor_of(dtype, Doubles(81, 1), {9, 9});
  CHECK(session.run({{a, singular}, {rows, tensor_of(dtype, {}, {0, 9})}}, {solved})[0].shape() == Shape{0, 9});
  CHECK_ERROR(session.run({{a, singular}, {rows, singular}}, {solved}), InvalidArgument, "MatrixSolve",
              "not invertible");
  CHECK_ERROR(session.run({{a, singular}}, {inverse(a)}), InvalidArgument, this_line(), "matrix 0", "not invertible");
  check_close(session.run({{a, singular}}, {determinant(a)})[0], {0});
  check_close(session.run({{a, tensor_of(dtype, {}, {0, 0})}}, {determinant(a)})[0], {1});
}

}  // namespace
}  // namespace symgrad::test
