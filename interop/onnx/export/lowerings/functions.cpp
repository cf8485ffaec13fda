// Functions of floats. ONNX lacks some, and ONNX Runtime has many only in float32, so float64 gets formulas.
#include <cmath>
#include <limits>
#include <numbers>

#include "../../../../autodiff/graph/core_ops.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

using std::numbers::pi;

bool is_in_float32(const Call& c) { return c.out.dtype() == DType::float32; }

Output with_sign_of(const Output& x, const Output& magnitude) { return where(x < 0, -magnitude, magnitude); }

// The coefficients start with the constant term.
Output polynomial_in(const Output& x, const std::vector<double>& coefficients) {
  Output sum = Input(coefficients.back()).output_like(x);
  for (auto next = coefficients.rbegin() + 1; next != coefficients.rend(); ++next) sum = sum * x + *next;
  return sum;
}

// log1p(x) = log(u) x / (u - 1), with u = 1 + x as rounded. The quotient cancels the rounding error of u.
Output lower_log1p(const Call& c) {
  const Output& x = c.in[0];
  const Output sum = 1 + x;
  return where(logical_or(equal(sum, 1), equal(x, std::numeric_limits<double>::infinity())), x,
               log(sum) * (x / (sum - 1)));
}

// Refines the float32 angle, whose error is d, by adding tan(d). That leaves an error of d³ / 3.
Output lower_atan(const Call& c) {
  if (is_in_float32(c)) return c.onnx("Atan");
  const Output x = clip_by_value(c.in[0], -1e30, 1e30);
  const Output rough = cast<double>(atan(cast<float>(x)));
  return rough + (x * cos(rough) - sin(rough)) / (cos(rough) + x * sin(rough));
}

Output lower_atan2(const Call& c) {
  const Output &y = c.in[0], &x = c.in[1];
  const auto is_negative = [](const Output& z) { return logical_or(z < 0, 1 / z < 0); };  // Also true for -0.
  const Output ratio = where(equal(abs(y), abs(x)), cast(not_equal(y, 0), y.dtype()), abs(y / x));
  const Output angle = where(is_negative(x), pi - atan(ratio), atan(ratio));
  return angle * (1 - 2 * cast(is_negative(y), y.dtype()));
}

Output cosine_from_sine(const Output& x) { return sqrt((1 - x) * (1 + x)); }

// exp(x) / 2, as a product of two exp(x / 2), so that it overflows no earlier than its result.
Output half_exponential(const Output& x) { return 0.5 * exp(0.5 * x) * exp(0.5 * x); }

Output lower_cosh(const Call& c) {
  return is_in_float32(c) ? c.onnx("Cosh") : half_exponential(c.in[0]) + half_exponential(-c.in[0]);
}

Output lower_asinh(const Call& c) {
  if (is_in_float32(c)) return c.onnx("Asinh");
  const Output x = abs(c.in[0]);
  return with_sign_of(c.in[0], where(x > 1e9, log(x) + std::numbers::ln2, log1p(x + x * x / (1 + sqrt(1 + x * x)))));
}

Output lower_acosh(const Call& c) {
  const Output& x = c.in[0];
  if (is_in_float32(c)) return c.onnx("Acosh");
  return where(x > 1e9, log(x) + std::numbers::ln2, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)));
}

// Taylor's series, for |x| < 1/2.
Output erf_near_zero(const Output& x) {
  std::vector<double> coefficients;
  for (double term = 2 * std::numbers::inv_sqrtpi; coefficients.size() < 13;) {
    const auto k = static_cast<double>(coefficients.size());
    coefficients.push_back(term / (2 * k + 1));
    term /= -(k + 1);
  }
  return x * polynomial_in(x * x, coefficients);
}

// erfc(|x|) for |x| >= 1/2, as (2x / π) ∫ exp(-x² - t²) / (x² + t²) dt from 0 to infinity. It is the trapezoid rule
// with step 1/2, minus a correction for the integrand's pole. The relative error is about exp(-4π²).
Output erfc_of_magnitude(const Output& signed_x) {
  const Output x = minimum(abs(signed_x), 30);
  Output sum = 0.5 / (x * x);
  for (int k = 1; k <= 12; ++k) sum = sum + std::exp(-k * k / 4.0) / (k * k / 4.0 + x * x);
  return x / pi * exp(-x * x) * sum - where(x < 2 * pi, 2 / (exp(4 * pi * x) - 1), 0);
}

Output lower_erf(const Call& c) {
  const Output& x = c.in[0];
  if (is_in_float32(c)) return where(is_nan(x), x, c.onnx("Erf"));  // ONNX Runtime takes NaN to 1.
  return where(abs(x) < 0.5, erf_near_zero(x), with_sign_of(x, 1 - erfc_of_magnitude(x)));
}

Output lower_erfc(const Call& c) {
  const Output x = cast<double>(c.in[0]);
  const Output tail = erfc_of_magnitude(x);
  return cast(where(abs(x) < 0.5, 1 - erf_near_zero(x), where(x < 0, 2 - tail, tail)), c.out.dtype());
}

// Derivative `order` of digamma for x >= 1/2; order -1 is lgamma. The recurrence shifts x up until Stirling's series is
// accurate.
Output gamma_derivative(int order, const Output& x) {
  const int shift = 12 + order;
  const Output near = expand_dims(x, -1) + cast<double>(range(x.graph().constant(0), shift));
  const Output far = x + shift;
  std::vector<double> series;
  for (const double bernoulli : {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6, -3617. / 510}) {
    const auto twice_k = static_cast<double>(2 * series.size() + 2);
    series.push_back(bernoulli * std::tgamma(twice_k + order) / std::tgamma(twice_k + 1));
  }
  const Output rest = polynomial_in(1 / (far * far), series) * pow(far, -2 - order);
  if (order < 0) {
    return (far - 0.5) * (log(far) - 1) + (std::log(2 * pi) - 1) / 2 + rest - reduce_sum(log(near), {.axes = {-1}});
  }
  const Output steps = reduce_sum(pow(near, -1 - order), {.axes = {-1}}) + 0.5 * pow(far, -1 - order);
  const Output first = order == 0 ? -log(far) : std::tgamma(order) * pow(far, -order);
  return (order % 2 == 0 ? -1 : 1) * (first + std::tgamma(order + 1) * steps + rest);
}

// Derivative `order` of π cot(π x), which is a polynomial in that cotangent.
Output cotangent_derivative(int order, const Output& x) {
  std::vector<double> coefficients = {0, pi};
  for (int done = 0; done < order; ++done) {
    std::vector<double> next(coefficients.size() + 1);
    for (int power = 1; power < std::ssize(coefficients); ++power) {
      for (const int target : {power - 1, power + 1}) next[target] -= pi * power * coefficients[power];
    }
    coefficients = next;
  }
  return polynomial_in(1 / tan(pi * (x - round(x))), coefficients);
}

Output lower_gamma_derivative(int order, const Output& operand) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Output x = cast<double>(operand);
  const Output right = gamma_derivative(order, where(x < 0.5, 1 - x, x));
  const Output left = order < 0 ? std::log(pi) - log(abs(sin(pi * (x - round(x))))) - right
                                : (order % 2 == 0 ? 1 : -1) * right - cotangent_derivative(order, x);
  Output result = where(x < 0.5, left, right);
  if (order < 0) result = where(is_inf(x), infinity, result);
  // At a pole, the two sides of an even derivative disagree.
  const Output is_pole = logical_and(x <= 0, equal(x, round(x)));
  if (order >= 0) result = where(is_pole, order % 2 == 0 ? std::nan("") : infinity, result);
  return cast(result, operand.dtype());
}

Output lower_polygamma(const Call& c) {
  const Tensor* constant = uniform_element(Handles::value(c.in[0]));
  const double order = constant != nullptr ? element_as_double(*constant, 0) : -1;
  if (!(order >= 0 && order <= 100) || order != std::floor(order)) return {};
  return lower_gamma_derivative(static_cast<int>(order), c.in[1]) + zeros_like(c.in[0]);
}

}  // namespace

std::span<const NamedLowering> function_lowerings() {
  using C = const Call&;
  static const NamedLowering table[] = {
      {"Exp", "Exp"},
      {"Log", "Log"},
      {"Sqrt", "Sqrt"},
      {"Tanh", "Tanh"},
      {"Sigmoid", +[](C c) { return kept_from_fusion(c.onnx("Sigmoid")); }},
      {"Sin", "Sin"},
      {"Rsqrt", +[](C c) { return 1 / sqrt(c.in[0]); }},
      {"Expm1", +[](C c) { return tanh(0.5 * c.in[0]) * (exp(c.in[0]) + 1); }},
      {"Log1p", lower_log1p},
      {"Cos", +[](C c) { return is_in_float32(c) ? c.onnx("Cos") : 1 - 2 * square(sin(0.5 * c.in[0])); }},
      {"Tan", +[](C c) { return is_in_float32(c) ? c.onnx("Tan") : sin(c.in[0]) / cos(c.in[0]); }},
      {"Asin", +[](C c) { return is_in_float32(c) ? c.onnx("Asin") : atan(c.in[0] / cosine_from_sine(c.in[0])); }},
      {"Acos", +[](C c) { return is_in_float32(c) ? c.onnx("Acos") : 2 * atan(sqrt((1 - c.in[0]) / (1 + c.in[0]))); }},
      {"Atan", lower_atan},
      {"Atan2", lower_atan2},
      {"Sinh", +[](C c) { return is_in_float32(c) ? c.onnx("Sinh") : tanh(c.in[0]) * cosh(c.in[0]); }},
      {"Cosh", lower_cosh},
      {"Asinh", lower_asinh},
      {"Acosh", lower_acosh},
      {"Atanh", +[](C c) { return is_in_float32(c) ? c.onnx("Atanh") : 0.5 * (log1p(c.in[0]) - log1p(-c.in[0])); }},
      {"Erf", lower_erf},
      {"Erfc", lower_erfc},
      {"Lgamma", +[](C c) { return lower_gamma_derivative(-1, c.in[0]); }},
      {"Digamma", +[](C c) { return lower_gamma_derivative(0, c.in[0]); }},
      {"Polygamma", lower_polygamma},
      {"SqrtGrad", +[](C c) { return xdivy(c.in[1], c.in[0] + c.in[0]); }},
      {"TanhGrad", +[](C c) { return multiply_no_nan(1 - square(c.in[0]), c.in[1]); }},
      {"SigmoidGrad", +[](C c) { return multiply_no_nan(c.in[0] * (1 - c.in[0]), c.in[1]); }},
      {"RsqrtGrad", +[](C c) { return multiply_no_nan(square(c.in[0]), multiply_no_nan(-0.5 * c.in[0], c.in[1])); }},
      {"ReciprocalGrad", +[](C c) { return multiply_no_nan(c.in[0], multiply_no_nan(-c.in[0], c.in[1])); }}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
