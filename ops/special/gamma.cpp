#include "gamma.hpp"

#include <cmath>
#include <concepts>
#include <iterator>
#include <limits>
#include <numbers>
#include <utility>

#include "coefficients.hpp"
#include "double_double.hpp"

namespace symgrad::detail::numeric {
namespace {

using fits::polynomial_value;
using std::log;
using std::log1p;
using Limits = std::numeric_limits<double>;

// The Bernoulli numbers B2, B4 and so on as fractions, for the asymptotic series.
constexpr std::pair<double, double> bernoulli[] = {{1, 6},       {-1, 30}, {1, 42},      {-1, 30},     {5, 66},
                                                   {-691, 2730}, {7, 6},   {-3617, 510}, {43867, 798}, {-174611, 330}};

template <class Number>
constexpr double series_start = std::same_as<Number, double> ? asymptotic_start : 40;

// A difference below this fraction of its terms has cancelled, and is computed again in `DoubleDouble`.
constexpr double least_share = 1. / 64;

double inverse_power(double x, int s) { return s == 0 ? 1 : s == 1 ? 1 / x : std::pow(x, -s); }

// The sum of B_k / (k x^k) over even k.
template <class Number>
Number digamma_series(Number x) {
  const Number inverse_square = 1 / x / x;
  Number sum = 0;
  for (int k = std::ssize(bernoulli); k > 0; --k) {
    const auto [top, bottom] = bernoulli[k - 1];
    sum = (sum + Number(top) / (2 * k * bottom)) * inverse_square;
  }
  return sum;
}

template <class Number>
Number positive_digamma(Number x) {
  Number sum = 0;
  for (; static_cast<double>(x) < series_start<Number>; x = x + 1) sum = sum + 1 / x;
  return log(x) - 0.5 / x - digamma_series(x) - sum;
}

/// Gives 1 - (x / (x + step))^n for ascending n, without cancellation.
template <class Number>
class PowerDrops {
 public:
  PowerDrops(Number x, Number step) : first_(step / (x + step)), ratio_(x / (x + step)) {}
  Number at(int n) {
    for (; n_ < n; ++n_) drop_ = first_ + ratio_ * drop_;
    return drop_;
  }

 private:
  Number first_, ratio_;
  Number drop_ = 0;
  int n_ = 0;
};

// The Hurwitz zeta sum of (x + k)^-s over k = 0, 1, ... for x > 0, with each power x^-n multiplied by
// `weights(x).at(n)`. The first terms are added directly, and the tail by the Euler-Maclaurin formula. For s = 1 it
// omits the integral term, which is a logarithm. On return, `x` is where the tail began.
double weighted_zeta(int s, double& x, const auto& weights) {
  double sum = 0;
  for (; x < asymptotic_start + 1.5 * (s - 1); ++x) sum += weights(x).at(s) / x * inverse_power(x, s - 1);
  auto weight = weights(x);
  double tail = s > 1 ? weight.at(s - 1) / (s - 1) : 0;
  tail += 0.5 / x * weight.at(s);
  double factor = s / (2 * x * x);
  int k = 0;
  for (const auto& [top, bottom] : bernoulli) {
    k += 2;
    tail += top / bottom * factor * weight.at(s + k - 1);
    factor *= (s + k - 1) * (s + k) / ((k + 1) * (k + 2) * x * x);
  }
  return sum + tail * inverse_power(x, s - 1);
}

double hurwitz_zeta(int s, double x) {
  struct Ones {
    static double at(int /*n*/) { return 1; }
  };
  return weighted_zeta(s, x, [](double /*x*/) { return Ones(); });
}

bool is_order(double order) { return order >= 0 && order <= 170 && order == std::floor(order); }

// (-1)^s (s - 1)!, the factor in polygamma(s - 1, x) = factor zeta(s, x).
double zeta_factor(int s) { return (s % 2 == 0 ? 1 : -1) * (s <= 2 ? 1 : std::tgamma(s)); }

template <class Number>
Number rise_of_log_gamma(Number x, Number step) {
  Number excess = 0;  // The product of (x + step) / x over the recurrence's steps, minus 1.
  for (; static_cast<double>(x) < series_start<Number>; x = x + 1) excess = excess + step / x * (excess + 1);
  PowerDrops<Number> drops(x, step);
  const Number inverse_square = 1 / x / x;
  Number power = 1 / x;
  Number series = 0;
  int k = 0;
  for (const auto& [top, bottom] : bernoulli) {
    k += 2;
    series = series + Number(top) / (bottom * k * (k - 1)) * power * drops.at(k - 1);
    power = power * inverse_square;
  }
  return (x - 0.5) * log1p(step / x) + step * (log(x + step) - 1) - series - log1p(excess);
}

bool is_pole(double x) { return x <= 0 && x == std::floor(x); }

// log B(a, b), for finite a >= b > 0.
double positive_log_beta(double a, double b) {
  if (a == 1 || b == 1) return 0 - log(a * b);
  if (b >= asymptotic_start) {
    const double remainders = factorial_remainder(a) + factorial_remainder(b) - factorial_remainder(a + b);
    return remainders - (a - 1) * log1p(b / a) - b * log1p(a / b) - log(b);
  }
  const double first = log_gamma(b);
  const double result = first - rise_of_log_gamma(a, b);
  if (std::abs(result) > least_share * (std::abs(first) + 1)) return result;
  const DoubleDouble precise = rise_of_log_gamma<DoubleDouble>(1, DoubleDouble::sum(b, -1));
  return static_cast<double>(precise - rise_of_log_gamma<DoubleDouble>(a, b));
}

}  // namespace

double log_gamma(double x) {
  int sign = 0;
  return ::lgamma_r(x, &sign);
}

double log_factorial(double x) {
  if (x > 7) return log_gamma(x + 1);
  const auto& [top, bottom] = fits::lgamma_ratio.wide;
  return x * (x - 1) * (polynomial_value(top, x + 0.5) / polynomial_value(bottom, x + 0.5));
}

double digamma(double x) {
  if (x == 0) return -1 / x;
  if (is_pole(x) || std::isnan(x)) return Limits::quiet_NaN();
  if (x > 0) {
    const double result = positive_digamma(x);
    return std::abs(result) > least_share ? result : static_cast<double>(positive_digamma<DoubleDouble>(x));
  }
  // ψ(x) = ψ(1 - x) - π cot(π x), and π cot(π x) = ψ(1 - r) - ψ(r) for the fraction r of x.
  const double reflected = positive_digamma(1 - x);
  const double result = reflected - std::numbers::pi / std::tan(std::numbers::pi * (x - std::round(x)));
  if (std::abs(result) > least_share * (std::abs(reflected) + 1)) return result;
  const DoubleDouble r = DoubleDouble::sum(x, -std::floor(x));
  return static_cast<double>(positive_digamma(DoubleDouble::sum(1, -x)) + positive_digamma(r) -
                             positive_digamma(1 - r));
}

double polygamma(double order, double x) {
  if (!is_order(order)) return Limits::quiet_NaN();
  if (order == 0) return digamma(x);
  const int s = static_cast<int>(order) + 1;
  if (x > 0) return zeta_factor(s) * hurwitz_zeta(s, x);
  if (is_pole(x)) return s % 2 == 0 ? Limits::infinity() : Limits::quiet_NaN();
  // The terms below zero, of which there may be very many, are the difference of two series.
  const double sign = s % 2 == 0 ? 1 : -1;
  const double around_zero = hurwitz_zeta(s, x - std::floor(x)) + sign * hurwitz_zeta(s, std::ceil(x) - x);
  return zeta_factor(s) * (around_zero - sign * hurwitz_zeta(s, 1 - x));
}

double log_gamma_difference(double x, double step) { return rise_of_log_gamma(x, step); }

double polygamma_difference(double order, double x, double step) {
  const bool is_plain = is_order(order) && x > 0 && x + step > 0 && std::isfinite(x + step);
  if (!is_plain) return polygamma(order, x + step) - polygamma(order, x);
  if (step < 0) return -polygamma_difference(order, x + step, -step);
  if (step < 1e-200 && x > 1e-3) return step * polygamma(order + 1, x);  // The terms below would be flushed to 0.
  const int s = static_cast<int>(order) + 1;
  const double drop = weighted_zeta(s, x, [step](double from) { return PowerDrops(from, step); });
  return s == 1 ? drop + log1p(step / x) : -zeta_factor(s) * drop;
}

double factorial_remainder(double x) {
  if (x < asymptotic_start) return log_factorial(x) - x * log(x) + x;
  const double inverse = 1 / x;
  const double series = inverse * polynomial_value(fits::stirling_series.wide.top, inverse * inverse);
  return 0.5 * (log(2 * std::numbers::pi) + log(x)) + series;
}

double factorial_remainder_slope(double x) {
  return x < asymptotic_start ? positive_digamma(x + 1) - log(x) : 0.5 / x - digamma_series(x);
}

double log_beta(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return Limits::quiet_NaN();
  if (a < b) std::swap(a, b);
  if (is_pole(b)) {
    // The poles of Γ(b) and Γ(a + b) cancel.
    const bool cancels = a > 0 && is_pole(a + b) && std::isfinite(b);
    return cancels ? log_beta(1 - a - b, a) : Limits::infinity();
  }
  if (std::isinf(a)) return std::isinf(b) ? Limits::quiet_NaN() : b > 0 ? -a : a;
  if (b > 0) return positive_log_beta(a, b);
  if (a + b >= asymptotic_start && a + b > -b) return log_gamma(b) - rise_of_log_gamma(a, b);
  return log_gamma(a) + log_gamma(b) - log_gamma(a + b);
}

}  // namespace symgrad::detail::numeric
