#include "incomplete_beta.hpp"

#include <limits>

#include "double_double.hpp"
#include "gamma.hpp"
#include "tail_methods.hpp"

namespace symgrad::detail::numeric {
namespace {

/// Positive, finite shapes and a point between 0 and 1. `mirrored` swaps the tails: I(a, b, x) = 1 - I(b, a, 1 - x).
struct BetaPoint {
  double a, b;
  double x, y;    // y = 1 - x. Only the smaller of the two is sure to be exact.
  double excess;  // a - (a + b) x, with all its digits.

  static BetaPoint at(double a, double b, double x) {
    return {a, b, x, 1 - x, static_cast<double>(a * DoubleDouble::sum(1, -x) - DoubleDouble(b) * x)};
  }
  BetaPoint mirrored() const { return {b, a, y, x, -excess}; }
  /// True above the distribution's centre, where the methods here converge slowly or not at all.
  bool is_high() const { return excess < x - y; }
  double log_x() const { return x <= y ? std::log(x) : std::log1p(-y); }
  Deviation deviation() const { return {a, excess, x, b}; }

  /// log(x^a y^b Γ(a + b + 1) / (Γ(a + 1) Γ(b + 1))).
  double log_prefactor() const {
    const double remainders = factorial_remainder(a + b) - factorial_remainder(a) - factorial_remainder(b);
    return deviation().log_weight() + mirrored().deviation().log_weight() + remainders;
  }
  /// The derivative of `log_prefactor` with respect to a.
  double log_prefactor_slope() const {
    if (a < asymptotic_start) return log_x() + polygamma_difference(0, a + 1, b);
    const double remainders = factorial_remainder_slope(a + b) - factorial_remainder_slope(a);
    return static_cast<double>(deviation().log_ratio()) + remainders;
  }
  bool needs_series() const { return a < 1; }
};

// The Taylor series of the prefactor in the shapes, divided by its value. If the power series is used, the prefactor
// lacks the factor y^b.
template <class Series>
Series beta_prefactor_change(const Series& one, const BetaPoint& p) {
  const auto derivative = [&p](int i, int j) {
    if (i > 0 && j > 0) return polygamma(i + j - 1, p.a + p.b + 1);
    if (i > 0) return i == 1 ? p.log_prefactor_slope() : polygamma_difference(i - 1, p.a + 1, p.b);
    const bool has_power = j == 1 && !p.needs_series();
    return has_power ? p.mirrored().log_prefactor_slope() : polygamma_difference(j - 1, p.b + 1, p.a);
  };
  Series logarithm = one * 0;
  for (int i = 0; logarithm.has(i, 0); ++i) {
    for (int j = i == 0 ? 1 : 0; logarithm.has(i, j); ++j) {
      logarithm(i, j) = derivative(i, j) / (i + j == 1 ? 1 : std::tgamma(i + 1) * std::tgamma(j + 1));
    }
  }
  return exp(logarithm);
}

// The s in betainc(a, b, x) = x^a (1 + s) / (a B(a, b)). It vanishes with a.
template <class Series>
Series beta_series(const Series& one, const Series& a, const Series& b, double x) {
  return a * sum_of_terms(one, [&, power = one](int n) mutable {
           power = power * ((b + -n) * (-x / n));
           return power / (a + n);
         });
}

// The even contraction of the usual continued fraction. Its terms do not cancel when one shape is much the larger.
template <class Series>
Series beta_fraction(const Series& one, const Series& a, const Series& b, const BetaPoint& p) {
  const Series excess(one.orders(), p.excess + 1, p.y, -p.x);
  return continued_fraction(one, a / (a + 1) * excess, [&](int n) {
    const Series inverse = one / (a + (2 * n - 1));
    const Series falling = (b + -n) * (n * p.x);
    return std::pair((a + (n - 1)) * inverse * ((a + b + (n - 1)) * p.x * inverse) * falling,
                     falling * inverse + n + (a + n) / (a + (2 * n + 1)) * (excess + n * (1 + p.y)));
  });
}

// The tail by quadrature, in the variable v = logit(t) - logit(x).
template <class Series>
Series beta_integral(const Series& one, const BetaPoint& p) {
  return integral_of_exp(one, -1, (p.a + p.b) * p.x * p.y, [&](double v) {
    const double bend = std::log1p(p.y * exp_remainder(-p.x * v) + p.x * exp_remainder(p.y * v));
    return Series(one.orders(), p.excess * v - (p.a + p.b) * bend, p.y * v - bend, -p.x * v - bend);
  });
}

// The derivative of betainc with the orders of the series `one`, at a point that is not `is_high`.
template <class Series>
double low_betainc(const Series& one, const BetaPoint& p) {
  const Series a(one.orders(), p.a, 1, 0);
  const Series b(one.orders(), p.b, 0, 1);
  const Series share_of_b = p.b < p.a ? b / (a + b) : a / (a + b) * -1 + 1;
  const Series change = beta_prefactor_change(one, p) * share_of_b;
  if (p.needs_series()) {
    const Series ratio = change * (beta_series(one, a, b, p.x) + 1);
    return times_exp(ratio.derivative(), p.log_prefactor() - p.b * p.mirrored().log_x());
  }
  const bool is_central = needs_integral(std::min(p.a, p.b), p.excess, std::sqrt(p.a / (p.a + p.b) * p.b));
  const Series ratio = change * (is_central ? a * beta_integral(one, p) : a / beta_fraction(one, a, b, p));
  return times_exp(ratio.derivative(), p.log_prefactor());
}

// The probability above a point that is not high. It is small if a is.
double above_low_point(const BetaPoint& p) {
  const Taylor<1> one({}, 1);
  if (!p.needs_series()) return 1 - low_betainc(one, p);
  const double logarithm = p.a * p.log_x() + log_gamma_difference(p.b, p.a) - log_factorial(p.a);
  return -std::expm1(logarithm) - std::exp(logarithm) * beta_series(one, one * p.a, one * p.b, p.x).value();
}

bool is_beta_defined(double a, double b, double x) {
  return a >= 0 && b >= 0 && x >= 0 && x <= 1 && !(a == b && (a == 0 || std::isinf(a)));
}

}  // namespace

double betainc(double a, double b, double x) {
  if (!is_beta_defined(a, b, x)) return std::numeric_limits<double>::quiet_NaN();
  if (x == 0 || x == 1) return x;
  if (a == 0 || std::isinf(b)) return 1;
  if (b == 0 || std::isinf(a)) return 0;
  const BetaPoint p = BetaPoint::at(a, b, x);
  return std::clamp(p.is_high() ? above_low_point(p.mirrored()) : low_betainc(Taylor<1>({}, 1), p), 0.0, 1.0);
}

double beta_density(double a, double b, double x) {
  if (!is_beta_defined(a, b, x)) return std::numeric_limits<double>::quiet_NaN();
  if (x == 0) return a == 1 ? b : std::pow(0.0, a - 1);
  if (x == 1) return b == 1 ? a : std::pow(0.0, b - 1);
  if (a == 0 || b == 0 || std::isinf(a) || std::isinf(b)) return 0;
  return times_exp(std::max(a, b) / (a + b) * std::min(a, b), BetaPoint::at(a, b, x).log_prefactor(), x * (1 - x));
}

double betainc_derivative(Orders orders, double a, double b, double x) {
  if (orders.coefficients() == 1 || !is_beta_defined(a, b, x)) return betainc(a, b, x);
  if (x == 0 || x == 1 || std::isinf(a) || std::isinf(b)) return 0;
  const BetaPoint p = BetaPoint::at(std::max(a, least_shape), std::max(b, least_shape), x);
  if (!p.is_high()) return with_taylor(orders, [&](const auto& one) { return low_betainc(one, p); });
  return -with_taylor({orders.b, orders.a}, [&](const auto& one) { return low_betainc(one, p.mirrored()); });
}

}  // namespace symgrad::detail::numeric
