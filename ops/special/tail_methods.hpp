// What the incomplete gamma and beta functions share. Each is a prefactor, whose logarithm may be large, times a sum, a
// continued fraction or an integral. No method takes more than a fixed number of steps.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "taylor.hpp"

namespace symgrad::detail::numeric {

/// Far more than any series or fraction needs where it is used.
inline constexpr int most_terms = 500;

/// Stands for a shape of 0 in a derivative, which is continuous there.
inline constexpr double least_shape = 1e-280;

/// Near the middle of a distribution with large shapes, the continued fractions would need very many terms.
inline bool needs_integral(double smaller_shape, double distance, double deviation) {
  return smaller_shape > 100 && std::abs(distance) < 4 * deviation;
}

/// How far a point is from the centre of a distribution, measured as a shape minus the shape whose mean that point is
/// ("expected").
struct Deviation {
  double shape;
  double excess;  // shape - expected, with all its digits.
  double point;
  double other_shape = 0;  // For the beta distribution, expected = point (shape + other_shape). Otherwise it is point.

  /// log(expected / shape).
  long double log_ratio() const;
  /// shape * log_ratio + excess, which is at most 0. It must be accurate, since it goes into an exponential.
  double log_weight() const;
};

/// factor e^logarithm / divisor, even if a part of that is outside the range of doubles.
double times_exp(double factor, double logarithm, double divisor = 1);

/// e^x - 1 - x, for |x| up to about 2.
double exp_remainder(double x);

/// The sum of `term(n)` from n = 1.
template <class Series>
Series sum_of_terms(const Series& one, auto term) {
  Series sum = one * 0;
  for (int n = 1; n < most_terms; ++n) {
    const Series next = term(n);
    sum = sum + next;
    if (next.is_negligible_beside(sum)) break;
  }
  return sum;
}

/// first + p1 / (q1 + p2 / (q2 + ...)), where `level(n)` gives pn and qn. It sums the differences of successive
/// convergents (Steed's method), so that each Taylor coefficient can be tested for convergence.
template <class Series>
Series continued_fraction(const Series& one, const Series& first, const auto& level) {
  const auto [first_top, first_bottom] = level(1);
  Series inverse = one / first_bottom;
  Series step = first_top * inverse;
  Series sum = first + step;
  for (int n = 2; n < most_terms && !step.is_negligible_beside(sum); ++n) {
    const auto [top, bottom] = level(n);
    const Series carried = top * inverse;
    inverse = one / (bottom + carried);
    step = step * carried * inverse * -1;
    sum = sum + step;
  }
  return sum;
}

/// The points and weights of Gauss and Legendre on [0, 1].
const std::array<std::pair<double, double>, 40>& gauss_points();

/// The integral of e^exponent(v) from v = 0 upwards, or downwards if `direction` is -1. It must be much like a normal
/// density whose variance is 1 / `curvature`.
template <class Series>
Series integral_of_exp(const Series& one, double direction, double curvature, const auto& exponent) {
  const double reach = 11 / std::sqrt(curvature);
  Series sum = one * 0;
  for (const auto& [point, weight] : gauss_points()) sum = sum + exp(exponent(direction * reach * point)) * weight;
  return sum * reach;
}

}  // namespace symgrad::detail::numeric
