#include <numbers>

#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

struct Roots : Evaluation {
  Roots() { dtype = DType::float64; }

  Output number(double x) { return value({x}, {}); }
  static Output square_root(const Output& a, const Output& guess) {
    return find_root([&](const Output& x) { return x * x - a; }, guess);
  }
};

TEST_CASE_METHOD(Roots, "a warm-started root has derivatives of every order") {
  dtype = GENERATE(DType::float32, DType::float64);
  for (const double at : {1.0, 4.0, 2.0}) {
    const Output a = number(at);
    Output derivative = square_root(a, a);
    double expected = std::sqrt(at);
    for (int order = 0; order < 4; ++order) {
      check_unexported(derivative, {expected});
      derivative = slope(derivative, a);
      expected *= (0.5 - order) / at;
    }
  }
}

TEST_CASE_METHOD(Roots, "an unknown in small units gets all its digits") {
  const Output p = number(1);
  const Output metres = find_root([&](const Output& r) { return 1e-21 * (pow(3e-10 / r, 12) - p); }, number(2.5e-10));
  check(1e10 * metres, {3});
  check_unexported(1e10 * slope(metres, p), {-0.25});
  for (const double level : {2.0, 100.0}) {
    const Output seconds = find_root([&](const Output& t) { return 1e-12 * (exp(1e12 * t) - level * p); }, number(0));
    check(1e12 * seconds, {std::log(level)});
  }
}

TEST_CASE_METHOD(Roots, "a residual that reads the shape of many unknowns has no dense Jacobian") {
  const Output m = graph.constant(1.0) * ones<double>(graph, {200'000});
  const Output x =
      find_root([&](const Output& y) { return y + maximum(y, zeros_like(y)) - 3 * m / reduce_mean(m); }, m);
  check(reduce_mean(x), {1.5});
}

TEST_CASE_METHOD(Roots, "implicit_solution keeps the value and replaces the derivative") {
  const Output a = number(4);
  const Output rough = 0.500001 * a;
  const Output x = implicit_solution(rough, [&](const Output& y) { return y * y - a; });
  CHECK(run(x) == run(rough));
  check(slope(x, a), {0.5 / 2.000004});
  check(slope(implicit_solution(rough, [](const Output& y) { return y - 2; }), a), {0});
}

TEST_CASE_METHOD(Roots, "the value of implicit_solution does not run the residual") {
  const Output singular = value({1, 1, 1, 1}, {2, 2});
  const Output x = implicit_solution(value({1, 2}), [&](const Output& y) { return solve(singular, y); });
  check_close(run(x), {1, 2}, 0);
  CHECK_ERROR(run(slope(x, singular)), InvalidArgument, "not invertible");
}

TEST_CASE_METHOD(Roots, "a parameter that another is made from counts once") {
  const Output a = number(2);
  const Output b = a * a;
  const Output x = find_root([&](const Output& y) { return a * y - b * exp(a - 2); }, number(0));
  check_unexported(slope(x, a), {3});
  check_unexported(slope(slope(x, a), a), {4});
}

TEST_CASE_METHOD(Roots, "a coupled system has the derivatives of its closed form") {
  const std::int64_t order = GENERATE(2, 9);
  const bool is_known = GENERATE(true, false);
  std::mt19937 random(1);
  const std::int64_t extent = is_known ? order : any;
  const Output a = graph.placeholder<double>("a", {extent, extent});
  const Output b = graph.placeholder<double>("b", {extent, 2});
  const Output matrix = a + order * eye(graph, dim(a, 0), dtype);
  const Output found = find_root([&](const Output& x) { return matmul(matrix, sinh(x)) - b; }, zeros_like(b));
  Outputs fetches;
  for (const Output& x : {found, asinh(solve(matrix, b))}) {
    const Output loss = reduce_sum(sin(x + 1));
    fetches.insert(fetches.end(), {x, slope(loss, a), jvp(x, {a, b}, {cos(a), b}), jacobian(x, b), hessian(loss, b),
                                   slope(square(slope(loss, a)), b)});
  }
  const auto out = Session(graph).run(
      {{a, random_tensor(random, dtype, {order, order})}, {b, random_tensor(random, dtype, {order, 2}, -9, 9)}},
      fetches);
  for (std::size_t i = 0; i < out.size() / 2; ++i) check_close(out[i], doubles(out[i + out.size() / 2]), 1e-10, 1e-13);
}

TEST_CASE_METHOD(Roots, "an elementwise residual needs no dense Jacobian") {
  constexpr int count = 200'000;
  std::mt19937 random(2);
  const Output mean = graph.variable("mean", random_tensor(random, dtype, {count}, -3, 3));
  const Output anomaly = find_root([&](const Output& x) { return x - 0.95 * sin(x) - mean; }, mean);
  CHECK(run(reduce_max(abs(anomaly - 0.95 * sin(anomaly) - mean)))[0] < 1e-14);
  CHECK(run(reduce_max(abs(slope(anomaly, mean) * (1 - 0.95 * cos(anomaly)) - 1)))[0] < 1e-13);
}

TEST_CASE_METHOD(Roots, "find_root damps its steps, and backs away from NaN") {
  dtype = GENERATE(DType::float32, DType::float64);
  check_unexported(find_root(atan, number(3)), {0}, 1e-15);
  check_unexported(find_root(atan, value({3, 0, -1000})), {0, 0, 0}, 1e-15);
  check_unexported(find_root(log, number(50)), {1});
  check_unexported(find_root([](const Output& x) { return sqrt(x) - 0.1; }, number(9)), {0.01});
  const auto valley = [](const Output& x) {
    const Outputs p = unstack(x);
    return stack({10 * (p[1] - square(p[0])), log(p[0] + 2) - std::log(3.0)});
  };
  check_unexported(find_root(valley, value({30, 1})), {1, 1});
  const auto downhill = [](const Output& x) { return slope(100 * square(x[1] - square(x[0])) + square(1 - x[0]), x); };
  check_unexported(find_root(downhill, value({-1.2, 1})), {1, 1});
}

TEST_CASE_METHOD(Roots, "find_root is not misled by units, poles or rounding") {
  dtype = GENERATE(DType::float32, DType::float64);
  check_unexported(square_root(number(2e20), number(1)), {std::sqrt(2e20)});
  check_unexported(find_root([](const Output& x) { return 1e-14 * (x * x - 2); }, number(9)), {std::numbers::sqrt2});
  check_unexported(find_root([](const Output& x) { return 1 / x - 3; }, number(1e-13)), {1.0 / 3});
  check_unexported(find_root([](const Output& x) { return exp(x) - 1.001; }, number(1)), {std::log(1.001)},
                   1e-2 * tolerance());
  check_unexported(find_root(square, number(1)), {0}, 1e-9);
  check_unexported(find_root(square, number(0)), {0});
  check_unexported(find_root([](const Output& x) { return 3 * x - 1; }, number(5), {.max_iterations = 2}), {1.0 / 3});
  const auto uneven = [](const Output& x) {
    const Outputs p = unstack(x);
    return stack({1e12 * (square(p[0]) - 2), atan(p[1] - p[0])});
  };
  check_unexported(find_root(uneven, value({1, 4})), {std::numbers::sqrt2, std::numbers::sqrt2});
  check_unexported(find_root([](const Output& x) { return x - reduce_sum(x); }, value({})), {});
}

TEST_CASE_METHOD(Roots, "roots are found and differentiated inside bodies") {
  const Output a = number(16);
  const auto root = [](const Outputs& c) { return Outputs{square_root(c[0], c[0])}; };
  const auto scan_step = [&](const Outputs& c, const Outputs&) { return ScanResult{root(c)}; };
  const auto twice = [&] { return root(root({a})); };
  const auto by_inner_root = [&](const Output& x) {
    return square_root(a, a) * square_root(x, x) / x / x * sqrt(x) - x;
  };
  for (const Output& y : {scan(scan_step, {a}, {value({0, 0})}).carry[0],
                          while_loop([](const Outputs& c) { return c[0] > 3; }, root, {a})[0],
                          cond(a > 0, twice, [&] { return Outputs{a}; })[0], find_root(by_inner_root, number(1))}) {
    check_unexported(y, {2});
    check_unexported(slope(y, a), {1.0 / 32});
    check_unexported(slope(slope(y, a), a), {-3.0 / 2048});
  }
}

TEST_CASE_METHOD(Roots, "a search that fails names the cause and the line") {
  const auto no_root = [](const Output& x) { return x * x + 1; };
  const auto dependent = [](const Output& x) { return reduce_sum(x) - 1 + 0 * x; };
  const Output one = number(1);
  CHECK_ERROR(run(find_root(no_root, one)), InvalidArgument, this_line(), "not converge", "singular");
  CHECK_ERROR(run(find_root(no_root, number(0.7))), InvalidArgument, this_line(), "not converge");
  CHECK_ERROR(run(find_root(exp, one)), InvalidArgument, this_line(), "not converge", "max_iterations, 100");
  CHECK_ERROR(run(find_root(log, -one)), InvalidArgument, this_line(), "NaN at the guess");
  CHECK_ERROR(run(find_root(dependent, value({1, 2}))), InvalidArgument, this_line(), "singular");
  CHECK_ERROR(run(find_root(dependent, value(Doubles(9, 1)))), InvalidArgument, this_line(), "singular");
  const auto steep = [](const Output& x) { return sqrt(x) + 1; };
  CHECK_ERROR(run(find_root(steep, number(0))), InvalidArgument, this_line(), "Jacobian", "inf or NaN");
  CHECK_ERROR(run(find_root(steep, one)), InvalidArgument, this_line(), "not converge");
  const auto unreachable = [&](const Output& x) { return x * x + one; };
  CHECK_ERROR(run(slope(find_root(unreachable, number(0.7)), one)), InvalidArgument, this_line(), "not converge");
}

TEST_CASE_METHOD(Roots, "a singular Jacobian at the solution is an error for any derivative") {
  const Output a = value({0, 0});
  const auto alone = [&](const Output& x) { return x * x - a; };
  const auto coupled = [&](const Output& x) { return x * reduce_sum(x) - a; };
  for (const auto& residual : {std::function<Output(const Output&)>(alone), {coupled}}) {
    const auto [x, line] = std::pair(implicit_solution(a, residual), this_line());
    check_unexported(x, {0, 0});
    CHECK_ERROR(run(slope(x, a)), InvalidArgument, line, "singular at the solution");
    CHECK_ERROR(run(jvp(x, {a}, {a + 1})), InvalidArgument, line, "singular at the solution");
  }
}

TEST_CASE_METHOD(Roots, "bad arguments of find_root are refused") {
  const Output x = value({1, 2});
  const auto total = [](const Output& y) { return reduce_sum(y); };
  CHECK_ERROR(find_root(total, x), InvalidArgument, this_line(), "shape of the guess", "float64[2]", "float64[]");
  CHECK_ERROR(implicit_solution(x, total), InvalidArgument, this_line(), "shape of the solution");
  CHECK_ERROR(find_root(cast<float>, x), InvalidArgument, this_line(), "dtype");
  CHECK_ERROR(find_root(identity, cast<int>(x)), InvalidArgument, this_line(), "must be a float");
  CHECK_ERROR(find_root({}, x), InvalidArgument, this_line(), "empty");
  CHECK_ERROR(find_root(sin, x, {.tolerance = not_a_number}), InvalidArgument, this_line(), "tolerance");
  CHECK_ERROR(find_root(sin, x, {.max_iterations = 0}), InvalidArgument, this_line(), "max_iterations");
  const Output open = graph.placeholder<double>("open", {any});
  const auto shorter = [](const Output& y) { return slice(y, {Slice{1}}); };
  const auto [root, line] = std::pair(find_root(shorter, open), this_line());
  CHECK_ERROR(Session(graph).run({{open, {1.0, 2.0}}}, {root}), InvalidArgument, line, "residual", "shape");
}

}  // namespace
}  // namespace symgrad::test
