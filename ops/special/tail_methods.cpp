#include "tail_methods.hpp"

#include <numbers>

namespace symgrad::detail::numeric {

long double Deviation::log_ratio() const {
  const bool is_near = std::abs(excess) < shape / 4;
  return is_near ? std::log1p(-excess / static_cast<long double>(shape)) : std::log(expected / shape);
}

long double Deviation::log_weight() const {
  if (std::abs(excess) > shape / 16) return shape * log_ratio() + excess;
  // With log(1 + u) = 2 atanh(s), the first term cancels exactly.
  const long double u = -excess / static_cast<long double>(shape);
  const long double s = u / (2 + u);
  const auto square = static_cast<double>(s * s);
  double series = 0;
  for (int odd = 13; odd > 1; odd -= 2) series = (series + 2. / odd) * square;
  return shape * s * (series - u);
}

double times_exp(long double factor, long double logarithm) {
  if (!(logarithm > -700)) return static_cast<double>(factor * std::exp(logarithm));
  const auto rounded = static_cast<double>(logarithm);
  return static_cast<double>(factor * std::exp(rounded) * (1 + (logarithm - rounded)));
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
