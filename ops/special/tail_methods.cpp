#include "tail_methods.hpp"

#include <numbers>

#include "fit.hpp"

namespace symgrad::detail::numeric {

namespace {

// (2 atanh(s) - 2 s) / s³ in powers of s², for s up to 1/3.
constexpr auto atanh_series = [] {
  std::array<double, 16> series = {};
  for (int k = 0; k < std::ssize(series); ++k) series[k] = 2. / (2 * k + 3);
  return series;
}();

// expected / shape.
template <class Number>
Number ratio_of(const Deviation& d) {
  return d.point * ((d.other_shape > 0 ? static_cast<Number>(d.shape) + d.other_shape : 1) / d.shape);
}

}  // namespace

long double Deviation::log_ratio() const {
  const bool is_near = std::abs(excess) < shape / 4;
  return is_near ? std::log1p(-excess / static_cast<long double>(shape)) : std::log(ratio_of<long double>(*this));
}

double Deviation::log_weight() const {
  if (excess > shape / 2 || -excess > shape) {
    // The logarithm of a long double is slow. It is needed only for a large shape, and not if the exponential
    // underflows anyway.
    const auto ratio = ratio_of<double>(*this);
    const double rough = shape * std::log(ratio) + excess;
    const bool is_enough = std::isnormal(ratio) && (shape < 512 || rough < -1500);
    return is_enough ? rough : static_cast<double>(shape * log_ratio() + excess);
  }
  // With log(1 + u) = 2 atanh(s), the first term cancels exactly.
  const double s = -0.5 * excess / (shape - 0.5 * excess);
  return s * (shape * (s * s) * fits::polynomial_value(atanh_series, s * s) + excess);
}

double times_exp(double factor, double logarithm, double divisor) {
  const double quotient = factor / divisor;
  if (logarithm > -700 && std::isnormal(quotient)) return quotient * std::exp(logarithm);
  if (logarithm < -2500 && std::isfinite(factor)) return 0;
  return static_cast<double>(factor * std::exp(static_cast<long double>(logarithm)) / divisor);
}

double exp_remainder(double x) {
  double term = x * x / 2;
  double sum = term;
  for (int n = 3; n < 30 && std::abs(term) > 0x1p-54 * sum; ++n) {
    term *= x / n;
    sum += term;
  }
  return sum;
}

// The points are the roots of a Legendre polynomial, found by Newton's method.
const std::array<std::pair<double, double>, 40>& gauss_points() {
  static const auto points = [] {
    std::array<std::pair<double, double>, 40> found;
    const int count = std::ssize(found);
    for (int i = 0; i < count; ++i) {
      long double x = std::cos(std::numbers::pi * (i + 0.75) / (count + 0.5));
      long double slope = 0;
      for (int step = 0; step < 6; ++step) {
        long double value = 1;
        long double before = 0;
        for (int n = 1; n <= count; ++n)
          before = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * before) / n);
        slope = count * (before - x * value) / (1 - x * x);
        x -= value / slope;
      }
      found[i] = {static_cast<double>((1 - x) / 2), static_cast<double>(1 / ((1 - x * x) * slope * slope))};
    }
    return found;
  }();
  return points;
}

}  // namespace symgrad::detail::numeric
