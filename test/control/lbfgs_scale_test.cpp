#include "fixture.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Program, "L-BFGS finds a minimum at any distance, from any start") {
  using Case = std::tuple<DType, double, double, double>;
  constexpr DType narrow = DType::float32;
  constexpr DType wide = DType::float64;
  const auto [dtype, first, target, unit] = GENERATE_COPY(
      Case(narrow, 0, 5e7, 1), Case(narrow, 0, -1e18, 1), Case(narrow, 1e9, 2e9, 1), Case(narrow, 1e12, 3, 1),
      Case(narrow, 0, 1e30, 1e30), Case(narrow, 0, 1e-15, 1e-15), Case(narrow, 0, 1e-30, 1e-30), Case(wide, 0, 1e17, 1),
      Case(wide, 0, 1e150, 1), Case(wide, 1e100, -1e100, 1), Case(wide, 0, 1e250, 1e250), Case(wide, 0, 1e-60, 1),
      Case(wide, 0, 1e-250, 1e-250));
  INFO(first << " to " << target << " in units of " << unit);
  const Variable w = graph.variable("w", dtype, {}, init::constant(first));
  const LBFGS lbfgs(square((w - target) / unit), {.gradient_tolerance = 0});
  Session session = start();
  CHECK(lbfgs.minimize(session).evaluations < 300);
  check_close(session.read(w), {target}, dtype == narrow ? 1e-6 : 1e-14);
}

TEST_CASE_METHOD(Program, "L-BFGS fits variables of very different sizes, with its default tolerances") {
  const Variable w = graph.variable<float>("w", {3}, init::zeros());
  const LBFGS lbfgs(reduce_sum(square(w - Input({5e7, -3e9, 2.0})) * Input({1, 3, 2})));
  Session session = start();
  CHECK(lbfgs.minimize(session).converged());
  check_close(session.read(w), {5e7, -3e9, 2});
}

}  // namespace
}  // namespace symgrad::test
