#include "incomplete_gamma.hpp"

#include <limits>
#include <numbers>
#include <utility>

#include "coefficients.hpp"
#include "gamma.hpp"
#include "tail_methods.hpp"

namespace symgrad::detail::numeric {
namespace {

// Neighbouring elements usually have the same shape, so the last result is kept.
double log_factorial_of_shape(double a) {
  thread_local std::pair last(1.0, 0.0);
  if (a != last.first) last = {a, log_factorial(a)};
  return last.second;
}

// log(x^a e^-x / Γ(a + 1)).
double log_gamma_prefactor(double a, double x) {
  if (a < asymptotic_start) return a * std::log(x) - x - log_factorial_of_shape(a);
  return Deviation{a, a - x, x}.log_weight() - factorial_remainder(a);
}

// The Taylor series of that prefactor in a, divided by its value.
template <class Series>
Series gamma_prefactor_change(const Series& one, double a, double x) {
  Series logarithm = one * 0;
  if (logarithm.has(1, 0)) {
    const bool is_small = a < asymptotic_start;
    logarithm(1, 0) = is_small ? std::log(x) + std::numbers::egamma - polygamma_difference(0, 1, a)
                               : static_cast<double>(Deviation{a, a - x, x}.log_ratio()) - factorial_remainder_slope(a);
  }
  for (int i = 2; logarithm.has(i, 0); ++i) logarithm(i, 0) = -polygamma(i - 1, a + 1) / std::tgamma(i + 1);
  return exp(logarithm);
}

bool needs_gamma_series(double a, double x) { return a < 1 && x < 2; }

// The s in igamma(a, x) = x^a (1 + s) / Γ(a + 1). It vanishes with a.
template <class Series>
Series gamma_series(const Series& one, const Series& a, double x) {
  return a * sum_of_terms(one, [&, power = 1.0](int n) mutable {
           power *= -x / n;
           return one * power / (a + n);
         });
}

template <class Series>
Series lower_gamma_fraction(const Series& one, const Series& a, double x) {
  const Series excess = a + -x + 1;
  return continued_fraction(one, a / (a + 1) * excess, [&](int n) {
    const Series share = one * x / (a + (2 * n - 1));
    return std::pair((a + (n - 1)) * share * share * n,
                     (share + 1) * n + (a + n) / (a + (2 * n + 1)) * (excess + 2 * n));
  });
}

// Legendre's continued fraction.
template <class Series>
Series upper_gamma_fraction(const Series& one, const Series& a, double x) {
  const Series first = a * -1 + x + 1;
  return continued_fraction(one, first, [&](int n) { return std::pair((a + -n) * n, first + 2 * n); });
}

/// The probability on one side of a point, divided by the prefactor there.
template <class Series>
struct GammaTail {
  bool is_upper;
  Series ratio;
};

// Computes whichever tail converges faster. The operands must be positive and finite.
template <class Series>
GammaTail<Series> gamma_tail(const Series& one, double shape, double x) {
  const Series a(one.orders(), shape, 1);
  const Series change = gamma_prefactor_change(one, shape, x);
  if (needs_gamma_series(shape, x)) return {false, change * (gamma_series(one, a, x) + 1) * std::exp(x)};
  const bool is_upper = x - shape >= 1;
  if (needs_integral(shape, x - shape, std::sqrt(shape))) {
    // Quadrature in the variable v = log(t / x).
    const auto exponent = [&](double v) { return Series(one.orders(), (shape - x) * v - x * exp_remainder(v), v); };
    return {is_upper, change * a * integral_of_exp(one, is_upper ? 1 : -1, x, exponent)};
  }
  return {is_upper, change * (a / (is_upper ? upper_gamma_fraction(one, a, x) : lower_gamma_fraction(one, a, x)))};
}

bool is_gamma_defined(double a, double x) { return a >= 0 && x >= 0 && !(a == x && (a == 0 || std::isinf(a))); }

// The next three give only values, which they find several times faster than `gamma_tail`.

double igammac_of_small_shape(double a, double x) {
  const Taylor<1> one({}, 1);
  const double logarithm = a * std::log(x) - log_factorial_of_shape(a);
  const double change = std::expm1(logarithm);
  return -change - (1 + change) * gamma_series(one, one * a, x).value();
}

// The sum of x^n / ((a + 1) ... (a + n)), two terms at a time.
double igamma_by_series(double a, double x, Precision precision) {
  const double tolerance = precision == Precision::float32 ? 0x1p-32 : 0x1p-55;
  double term = 1;
  double sum = 1;
  for (int n = 2; n < most_terms && term > tolerance * sum; n += 2) {
    const double share = x / ((a + (n - 1)) * (a + n));
    sum += term * (share * (a + n + x));
    term *= share * x;
  }
  return std::min(1.0, times_exp(sum, log_gamma_prefactor(a, x)));
}

// The series of η / μ in η, where η² / 2 = μ - log(1 + μ). That of μ follows from μ μ' = η (1 + μ).
constexpr auto temme_series = [] {
  constexpr int count = 29;
  std::array<double, count + 1> mu = {0, 1};
  std::array<double, count> ratio = {1};
  for (int n = 2; n <= count; ++n) {
    mu[n] = mu[n - 1] / (n + 1);
    for (int k = 2; k < n; ++k) mu[n] -= mu[k] * mu[n + 1 - k] / 2;
    for (int k = 2; k <= n; ++k) ratio[n - 1] -= mu[k] * ratio[n - k];
  }
  return ratio;
}();

// The smaller tail, by Temme's expansion around the normal distribution, for a large shape and |η| up to 1. Integration
// by parts turns each power of η into lower ones. `log_weight` is -a η² / 2, and `side` is the sign of η.
double gamma_tail_near_normal(double a, double log_weight, double side, Precision precision) {
  const double inverse = 1 / a;
  const double distance = std::sqrt(-log_weight);
  const double root = std::sqrt(2 * inverse);
  const double eta = side * distance * root;
  std::array<double, 2> coefficients = {};  // Of an even power, and of the odd one above it.
  std::array<double, 2> sums = {};
  for (int n = precision == Precision::float32 ? 10 : 26; n >= 0; n -= 2) {
    for (const int odd : {0, 1}) {
      coefficients[odd] = temme_series[n + odd + 1] + (n + odd + 2) * inverse * coefficients[odd];
      sums[odd] = sums[odd] * (eta * eta) + coefficients[odd];
    }
  }
  const auto& [top, bottom] = fits::scaled_erfc.wide;
  const double normal = fits::polynomial_value(top, distance) / fits::polynomial_value(bottom, distance);
  const double rest = std::numbers::inv_sqrtpi * root * (sums[0] + eta * sums[1]) / (1 + coefficients[1] * inverse);
  return 0.5 * std::exp(log_weight) * (normal + side * rest);
}

double gamma_probability(bool is_upper, double a, double x, Precision precision) {
  if (!is_gamma_defined(a, x)) return std::numeric_limits<double>::quiet_NaN();
  if (x == 0 || std::isinf(a)) return is_upper ? 1 : 0;
  if (a == 0 || std::isinf(x)) return is_upper ? 0 : 1;
  if (is_upper && needs_gamma_series(a, x)) return std::min(1.0, igammac_of_small_shape(a, x));
  const bool is_large = a >= 16;
  if (is_large) {
    const double log_weight = Deviation{a, a - x, x}.log_weight();  // It bounds the logarithm of the smaller tail.
    const bool wants_tail = is_upper == (x > a);
    if (log_weight < (!wants_tail ? -40 : precision == Precision::float32 ? -110 : -750)) return wants_tail ? 0 : 1;
    if (x > a / 3 && x < 2.25 * a) {
      const double tail = gamma_tail_near_normal(a, log_weight, x > a ? 1 : -1, precision);
      return wants_tail ? tail : 1 - tail;
    }
  }
  // In this range the series converges fast, and 1 minus its sum does not cancel.
  if (x < (is_large ? a / 2 : is_upper ? 1.5 * a + 1 : 2 * a + 8)) {
    const double below = igamma_by_series(a, x, precision);
    return is_upper ? 1 - below : below;
  }
  const GammaTail tail = gamma_tail(Taylor<1>({}, 1), a, x);
  const double probability = times_exp(tail.ratio.value(), log_gamma_prefactor(a, x));
  return tail.is_upper == is_upper ? probability : 1 - probability;
}

// A derivative of igamma divided by the prefactor.
double relative_igamma_derivative(int order, double a, double x) {
  return with_taylor({order, 0}, [&](const auto& one) {
    const GammaTail tail = gamma_tail(one, a, x);
    return tail.is_upper ? -tail.ratio.derivative() : tail.ratio.derivative();
  });
}

}  // namespace

double igamma(double a, double x, Precision precision) { return gamma_probability(false, a, x, precision); }
double igammac(double a, double x, Precision precision) { return gamma_probability(true, a, x, precision); }

double gamma_density(double a, double x) {
  if (!is_gamma_defined(a, x)) return std::numeric_limits<double>::quiet_NaN();
  if (x == 0) return std::pow(x * x, a - 1);
  if (a == 0 || std::isinf(a) || std::isinf(x)) return 0;
  return times_exp(a, log_gamma_prefactor(a, x), x);
}

double igamma_derivative(int order, double a, double x) {
  if (order == 0 || !is_gamma_defined(a, x)) return igamma(a, x);
  if (x == 0 || std::isinf(a) || std::isinf(x)) return 0;
  a = std::max(a, least_shape);
  return times_exp(relative_igamma_derivative(order, a, x), log_gamma_prefactor(a, x));
}

// The slope is minus the derivative of igamma divided by the density. Their prefactors cancel.
double gamma_sample_slope(double a, double x) {
  if (!(a > 0 && x >= 0 && std::isfinite(a) && std::isfinite(x))) return std::numeric_limits<double>::quiet_NaN();
  return x == 0 ? 0 : static_cast<double>(-relative_igamma_derivative(1, a, x) * (static_cast<long double>(x) / a));
}

}  // namespace symgrad::detail::numeric
