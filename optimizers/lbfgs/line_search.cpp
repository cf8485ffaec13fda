#include "line_search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

namespace symgrad::detail {
namespace {

// The minimum of the cubic that interpolates two points and their slopes, clamped to two bounds. If the cubic has none,
// it is their midpoint.
double cubic_minimum(const LinePoint& a, const LinePoint& b, double bound, double other_bound) {
  const double d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step);
  const double scale = std::max({std::abs(d1), std::abs(a.slope), std::abs(b.slope)});  // Keeps the squares finite.
  const double root = scale * std::sqrt(d1 / scale * (d1 / scale) - a.slope / scale * (b.slope / scale));
  const double d2 = std::copysign(root, b.step - a.step);
  const double step = b.step - (b.step - a.step) * ((b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2));
  if (!std::isfinite(step)) return std::midpoint(bound, other_bound);
  return std::clamp(step, std::min(bound, other_bound), std::max(bound, other_bound));
}

bool is_finite_point(const LinePoint& point) { return std::isfinite(point.loss) && std::isfinite(point.slope); }

// The usual trial changes the step by a factor of 10 at most. If that many have not found the scale of the problem,
// the factor is squared at each further one, which covers all floats in ten trials.
constexpr int usual_trials = 3;
constexpr double usual_factor = 10;

double longer_step(const LinePoint& before, const LinePoint& best, double factor) {
  if (factor == usual_factor) return cubic_minimum(before, best, 2 * best.step, factor * best.step);
  return std::min(factor * best.step, std::numeric_limits<double>::max());
}

double step_between(const LinePoint& best, const LinePoint& bracket_end, double factor) {
  const auto [shorter, longer] = std::minmax(best.step, bracket_end.step);
  if (shorter == 0 && factor > usual_factor) return std::max(longer / factor, std::numeric_limits<double>::min());
  if (shorter > 0 && longer > usual_factor * usual_factor * shorter) return std::sqrt(shorter) * std::sqrt(longer);
  const double margin = (bracket_end.step - best.step) / usual_factor;
  return is_finite_point(bracket_end) ? cubic_minimum(best, bracket_end, best.step + margin, bracket_end.step - margin)
                                      : best.step + margin;
}

}  // namespace

// Bracketing and zoom. `best` is the lowest point so far with sufficient decrease, or a later one whose decrease is
// below the rounding of the loss. Steps grow until there is a `bracket_end`. A point that meets both Wolfe conditions
// then lies between it and `best`, and each trial narrows that bracket.
LinePoint search_line(const std::function<LinePoint(double step)>& evaluate, const LinePoint& start,
                      double loss_rounding, const LBFGSOptions& options) {
  LinePoint best = start;
  LinePoint lowest = start;
  std::optional<LinePoint> bracket_end;
  double step = 1;
  double factor = usual_factor;
  for (int trial = 1; trial <= options.max_line_search && step != best.step; ++trial) {
    const LinePoint point = evaluate(step);
    const LinePoint before = best;
    const double enough = start.loss + options.sufficient_decrease * step * start.slope;
    const bool is_lower = point.loss <= enough && point.loss <= lowest.loss;
    const bool is_too_near =
        step > best.step && point.slope < options.curvature * start.slope && point.loss <= lowest.loss + loss_rounding;
    if (is_finite_point(point) && (is_lower || is_too_near)) {
      if (std::abs(point.slope) <= -options.curvature * start.slope) return point;
      if ((point.slope > 0) == (point.step > best.step)) bracket_end = best;
      best = point;
      if (point.loss < lowest.loss) lowest = point;
    } else {
      bracket_end = point;
    }
    if (trial > usual_trials) factor = std::min(factor * factor, 1e100);
    step = bracket_end ? step_between(best, *bracket_end, factor) : longer_step(before, best, factor);
    if (bracket_end && step == bracket_end->step) break;
  }
  return lowest;
}

}  // namespace symgrad::detail
