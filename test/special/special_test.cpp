#include <numbers>
#include <symgrad/ops/elementwise/apply_map.hpp>

#include "functions.hpp"
#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

struct Special : Evaluation {
  static constexpr double nan = not_a_number;

  Special() { dtype = GENERATE(DType::float32, DType::float64); }

  /// As `check`, where a NaN may be expected.
  void check_edges(const Output& result, Doubles expected, Location location = Location::here()) const {
    INFO("line " << location.line << ", " << to_string(dtype));
    std::ranges::replace_if(expected, [](double x) { return std::isnan(x); }, 12345);
    check_unexported(where(is_nan(result), 12345, result), expected);
  }
};

TEST_CASE_METHOD(Special, "functions of one operand have SciPy's values at the edges") {
  const Output x = value({0, -0.0, inf, -inf, nan, 1, -1, 2});
  const double ln2 = std::numbers::ln2;
  check_edges(log2(x), {-inf, -inf, inf, nan, nan, 0, nan, 1});
  check_edges(log10(x), {-inf, -inf, inf, nan, nan, 0, nan, 0.3010299956639812});
  check_edges(cbrt(x), {0, 0, inf, -inf, nan, 1, -1, 1.2599210498948732});
  check_edges(erfinv(x), {0, 0, nan, nan, nan, inf, -inf, nan});
  check_edges(ndtri(x), {-inf, -inf, nan, nan, nan, inf, nan, nan});
  check_edges(lgamma(x), {inf, inf, inf, inf, nan, 0, inf, 0});
  check_edges(digamma(x), {-inf, inf, inf, nan, nan, -std::numbers::egamma, nan, 1 - std::numbers::egamma});

  const Output ends = value({0, inf, -inf, nan});
  check_edges(erf(ends), {0, 1, -1, nan});
  check_edges(erfc(ends), {1, 0, 2, nan});
  check_edges(ndtr(ends), {0.5, 1, 0, nan});
  check_edges(log_ndtr(ends), {-ln2, 0, -inf, nan});
  check_edges(log_sigmoid(ends), {-ln2, 0, -inf, nan});
  check_edges(bessel_i0e(ends), {1, 0, 0, nan});
  check_edges(bessel_i1e(ends), {0, 0, 0, nan});
  check_edges(slope(erf(ends), ends), {2 * std::numbers::inv_sqrtpi, 0, 0, nan});
  check_edges(slope(log_ndtr(ends), ends), {std::sqrt(2 / std::numbers::pi), 0, inf, nan});
  check_edges(slope(bessel_i0e(ends), ends), {0, 0, 0, nan});
  check_edges(slope(bessel_i1e(ends), ends), {0.5, 0, 0, nan});

  const Output p = value({0, -0.0, 0.5, 1, 2});
  check_edges(slope(ndtri(p), p), {inf, inf, std::sqrt(2 * std::numbers::pi), inf, nan});
}

TEST_CASE_METHOD(Special, "functions of several operands have SciPy's values at the edges") {
  const Output a = value({0, 0, 0, 1, 1, inf, inf, inf, -1, 1, nan, 1});
  const Output b = value({0, 1, inf, 0, inf, 0, 1, inf, 1, -1, 1, nan});
  check_edges(igamma(a, b), {nan, 1, 1, 0, 1, 0, 0, nan, nan, nan, nan, nan});
  check_edges(igammac(a, b), {nan, 0, 0, 1, 0, 1, 1, nan, nan, nan, nan, nan});
  check_edges(betainc(a, b, 0.5), {nan, 1, 1, 0, 1, 0, 0, nan, nan, nan, nan, nan});
  check_edges(betainc(2, 3, value({0, 1, -0.5, 1.5, nan})), {0, 1, nan, nan, nan});
  check_edges(lbeta(a, b), {inf, inf, inf, inf, -inf, inf, -inf, nan, 0, 0, nan, nan});
  check_edges(lbeta(value({-3, -3, -2.5, -2.5}), value({2, 4, 2.5, -1})), {-std::log(6), inf, -inf, inf});

  const Output x = value({0, inf, -inf, -inf, inf, nan});
  const Output y = value({0, inf, -inf, 3, nan, 3});
  check_edges(hypot(x, y), {0, inf, inf, inf, inf, nan});
  check_edges(logaddexp(x, y), {std::numbers::ln2, inf, -inf, 3, nan, nan});
  check_edges(slope(logaddexp(x, y), x), {0.5, 0.5, 0.5, 0, nan, nan});
  check_edges(slope(hypot(x, y), x)[Slice{0, 1}], {0});
}

TEST_CASE_METHOD(Special, "the distributions have finite gradients at the ends of their ranges") {
  const Output a = value({0.5, 1, 2, 2});
  const Output x = value({0, 0, 0, inf});
  check_edges(slope(igamma(a, x), a), {0, 0, 0, 0});
  check_edges(slope(igamma(a, x), x), {inf, 1, 0, 0});
  const Output p = value({0, 0, 0, 1});
  check_edges(slope(betainc(a, 1, p), a), {0, 0, 0, 0});
  check_edges(slope(betainc(a, 1, p), p), {inf, 1, 0, 2});
  const Output zero = value({0});
  check_edges(slope(igamma(zero, 1), zero), {-0.21938393439552029});  // Minus the exponential integral.
}

TEST_CASE_METHOD(Special, "the slope of a gamma sample keeps its probability, even where that is 0 or 1") {
  const Output a = value({0.25, 3, 500, 2, 2, 2});
  const Output x = value({0.5, 2, 490, 0, 1e4, 0x1p-100});
  const Output slopes = detail::apply_map("RandomGammaGrad", {a, x});
  const Output y = igamma(a, x);
  check_unexported(slopes[Slice{0, 3}], run((-slope(y, a) / slope(y, x))[Slice{0, 3}]));
  // With a shape of 2, both tails are elementary.
  const double psi = 1 - std::numbers::egamma;
  const double high = (1 + 1e-4) * (std::log(1e4) - psi) + 1e-4 + 1e-8 - 1e-12;
  check_unexported(slopes[Slice{3}], {0, high, 0x1p-101 * (psi + 0.5 + 100 * std::numbers::ln2)});
}

TEST_CASE_METHOD(Special, "powers and cubes give whole results") {
  const int most = dtype == DType::float32 ? 37 : 307;
  Doubles whole, twos, tens, cubes;
  for (int n = -most; n <= most; ++n) {
    whole.push_back(n);
    twos.push_back(std::ldexp(1, n));
    tens.push_back(std::stod(fmt::format("1e{}", n)));
    cubes.push_back(n * n * n);
  }
  CHECK(run(log2(value(twos))) == whole);
  CHECK(run(log10(value(tens))) == whole);
  CHECK(run(cbrt(value(cubes))) == whole);
  CHECK(run(hypot(value({3, 5, -20}), value({4, 12, 0}))) == Doubles{5, 13, 20});
}

TEST_CASE("probabilities and their gradients are sound for shapes and points of any size") {
  const Doubles sizes = {1e-300, 1e-20, 0.3, 1, 1.5, 99, 101, 1e5, 1e16, 1e40, 1e160, 1e300};
  const Doubles shares = {1e-300, 1e-40, 1e-16, 1e-5, 0.3, 0.5, 0.9, 1 - 1e-5, 1 - 1e-16};
  Evaluation e;
  e.dtype = DType::float64;
  const Output a = e.value(sizes, {sizes.size(), 1, 1});
  const Output b = e.value(sizes, {sizes.size(), 1});
  const Output beta = betainc(a, b, e.value(shares));
  for (const Output& y : {igamma(a, b), igammac(a, b), beta}) {
    CHECK(std::ranges::all_of(e.run(y), [](double p) { return p >= 0 && p <= 1; }));
  }
  CHECK(std::ranges::all_of(e.run(igamma(a, b) + igammac(a, b)), [](double sum) { return std::abs(sum - 1) < 1e-14; }));
  CHECK(std::ranges::all_of(e.run(e.slope(igamma(a, b), a)), [](double slope) { return slope <= 0; }));
  CHECK(std::ranges::all_of(e.run(e.slope(beta, a)), [](double slope) { return slope <= 0; }));
  CHECK(std::ranges::all_of(e.run(e.slope(beta, b)), [](double slope) { return slope >= 0; }));
  e.check_unexported(betainc(a, a, 0.5), Doubles(sizes.size(), 0.5));
}

TEST_CASE("the special functions can be differentiated to fourth order, for all operands at once") {
  for (const SpecialFunction& function : special_functions) {
    INFO(function.name);
    std::vector<Tensor> point = {Tensor::from<double>({0.9, 3.5}, {2}), Tensor::from<double>({2.5, 1.25}, {2})};
    point.resize(function.operands - 1);
    point.push_back(Tensor::from<double>({0.4, 0.65}, {2}));
    const GradientReport report = check_gradient(function.apply, point, {.order = 4});
    INFO(report.worst_entry);
    CHECK(report.passed);
  }
}

TEST_CASE("a derivative of too high an order for the shapes is refused") {
  Graph graph;
  const Output a = graph.placeholder<double>("a", {});
  const Output y = detail::apply_map("BetaincDerivative", {a, 2, 0.5}, {{"order", 707.0}});
  CHECK_ERROR(gradients(y, {a}), InvalidArgument, "special_test.cpp", "(i + 1) (j + 1) <= 64");
}

TEST_CASE_METHOD(Special, "the special functions and two orders of their gradients survive export") {
  for (const SpecialFunction& function : special_functions) {
    INFO(function.name);
    Outputs xs = {value({0.7, 3}, {2, 1}), value({2.5, 1.25, 45})};
    xs.resize(function.operands - 1);
    xs.push_back(value({0.1, 0.4, 0.8}));
    const Output y = function.apply(xs);
    check(y, run(y));
    for (const Output& x : xs) {
      for (const Output& result : {slope(y, x), slope(slope(y, x), x)})
        check_close(run_exported(result), run(result), dtype == DType::float32 ? 1e-4 : 1e-10);
    }
  }
  const Output far = value({-1e6, -50, -13, -5, 0, 5, 50});
  for (const Output& y : {log_ndtr(far), bessel_i0e(far), bessel_i1e(far), logaddexp(far, 0), hypot(far, 1e30)}) {
    check(y, run(y));
    check(slope(y, far), run(slope(y, far)));
  }
}

TEST_CASE_METHOD(Special, "the curvature of log_ndtr is -1 at the end of the range") {
  dtype = DType::float64;
  const Output x = value({-1e300, -1e308, -inf});
  check_unexported(slope(slope(log_ndtr(x), x), x), {-1, -1, -1});
}

TEST_CASE("a program's own op keeps its rule when the library has an op of that name") {
  static const OpDef bare = elementwise_op("Hypot", [](auto x, auto y) { return 2 * x + y; });
  const auto doubled = [](GradientContext& c) { c.set(0, 2 * c.grad(0)); };
  static OpDef with_rule = bare;
  with_rule.gradient = doubled;

  Evaluation e;
  const Output x = e.value({3});
  const Output own = apply_op(bare, {x, 4})[0];
  e.check_unexported(e.slope(apply_op(with_rule, {x, 4})[0] + hypot(x, 4), x), {2.6});
  CHECK_ERROR(e.slope(own, x), NotFound, "Hypot has no gradient");

  GradientRegistry registry = standard_gradients();
  const auto slope_of_both = [&] { return gradients(own + hypot(x, 4), {x}, {.registry = &registry})[0]; };
  registry.add("Hypot", doubled);
  e.check_unexported(slope_of_both(), {2.6});
  CHECK_ERROR(registry.add("Hypot", doubled), InvalidArgument, "already has a gradient entry");
  CHECK_ERROR(registry.add("Sqrt", doubled), InvalidArgument, "already has a gradient entry");
  registry.replace("Hypot", doubled);
  e.check_unexported(slope_of_both(), {4});
}

}  // namespace
}  // namespace symgrad::test
