#include "gamma.hpp"

#include <cmath>
#include <limits>
#include <numbers>

namespace symgrad::detail {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

// B2, B4 and so on, for the asymptotic series.
constexpr double bernoulli[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6, -3617. / 510};

// The sum of (x + k)^-s over k = 0, 1, ... for x > 0: the first terms one by one, the rest by Euler and Maclaurin.
double hurwitz_zeta(int s, double x) {
  double sum = 0;
  for (; x < 12 + 1.5 * s; ++x) sum += std::pow(x, -s);
  double tail = 1. / (s - 1) + 0.5 / x;
  double factor = s / (2 * x * x);
  int k = 0;
  for (const double number : bernoulli) {
    k += 2;
    tail += number * factor;
    factor *= (s + k - 1) * (s + k) / ((k + 1) * (k + 2) * x * x);
  }
  return sum + tail * std::pow(x, 1 - s);
}

}  // namespace

double log_gamma(double x) {
  int sign = 0;
  return ::lgamma_r(x, &sign);
}

double digamma(double x) {
  if (x <= 0) {
    const double offset = x - std::round(x);
    return offset == 0 ? nan : digamma(1 - x) - std::numbers::pi / std::tan(std::numbers::pi * offset);
  }
  double sum = 0;
  for (; x < 10; ++x) sum -= 1 / x;
  double power = 1;
  int k = 0;
  for (const double number : bernoulli) {
    k += 2;
    power /= x * x;
    sum -= number * power / k;
  }
  return sum + std::log(x) - 0.5 / x;
}

double polygamma(double order, double x) {
  if (!(order >= 0 && order <= 170 && order == std::floor(order))) return nan;
  if (order == 0) return digamma(x);
  const int s = static_cast<int>(order) + 1;
  const double sign = s % 2 == 0 ? 1 : -1;
  if (x > 0) return sign * std::tgamma(s) * hurwitz_zeta(s, x);
  const double fraction = x - std::floor(x);
  if (fraction == 0) return s % 2 == 0 ? std::numeric_limits<double>::infinity() : nan;
  // The terms below zero, of which there may be very many, are the difference of two series.
  const double below_zero = sign * (hurwitz_zeta(s, std::ceil(x) - x) - hurwitz_zeta(s, 1 - x));
  return sign * std::tgamma(s) * (hurwitz_zeta(s, fraction) + below_zero);
}

}  // namespace symgrad::detail
