#include "matrices.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Matrices, "a solve, its gradient and the steps of a loop share one factorisation") {
  dtype = GENERATE(DType::float32, DType::float64);
  const Output a = near_identity({40, 40});
  const auto step = [&](const Outputs& carry, const Outputs& row) {
    return ScanResult{{sin(solve(a, carry[0] + row[0]))}};
  };
  const Output last = scan(step, {solve(a, noise({40}))}, {noise({3, 40})}).carry[0];
  const Output gradient =
      slope(last + trace(inverse(a)) + log_determinant(a).log_abs + solve(a, last, {.nan_if_singular = true}), a);
  check_close(run(gradient), run(gradient, false), tolerance(), 10 * tolerance());
  const auto factoring_stages = [&](const Output& y) {
    std::string plan = plan_of(y);
    std::erase_if(plan, [](char each) { return each == ' ' || each == '\n'; });
    return count_of("LuFactors[40,40]", plan);
  };
  CHECK(factoring_stages(inverse(a)) > 0);
  CHECK(factoring_stages(gradient) == factoring_stages(inverse(a)));
}

TEST_CASE_METHOD(Matrices, "only a use of a singular matrix's factors fails") {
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
