#include "line_search.hpp"

#include <algorithm>
#include <cmath>

namespace symgrad::detail {
namespace {

// The minimum of the cubic through two points, kept between two bounds. Their middle if the cubic has none.
double cubic_minimum(const LinePoint& a, const LinePoint& b, double bound, double other_bound) {
  const double d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step);
  const double d2 = std::copysign(std::sqrt(d1 * d1 - a.slope * b.slope), b.step - a.step);
  const double step = b.step - (b.step - a.step) * (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2);
  if (!std::isfinite(step)) return (bound + other_bound) / 2;
  return std::clamp(step, std::min(bound, other_bound), std::max(bound, other_bound));
}

bool is_finite_point(const LinePoint& point) { return std::isfinite(point.loss) && std::isfinite(point.slope); }

}  // namespace

// `best` is the lowest point so far that lowers the loss enough. Once there is a `fence`, a point that meets both
// conditions lies between the two, and each trial narrows that interval. Until then, the steps grow.
LinePoint search_line(const std::function<LinePoint(double step)>& evaluate, const LinePoint& start, double first_step,
                      const LBFGSOptions& options) {
  LinePoint best = start;
  std::optional<LinePoint> fence;
  double step = first_step;
  for (int trial = 0; trial < options.max_line_search && step != best.step; ++trial) {
    const LinePoint point = evaluate(step);
    const LinePoint before = best;
    const double enough = start.loss + options.sufficient_decrease * step * start.slope;
    if (!is_finite_point(point) || point.loss > enough || point.loss > best.loss) {
      fence = point;
    } else {
      if (std::abs(point.slope) <= -options.curvature * start.slope) return point;
      if (point.slope * (point.step - best.step) >= 0) fence = best;
      best = point;
    }
    if (!fence) {
      step = cubic_minimum(before, best, 2 * step, 10 * step);
    } else {
      const double margin = 0.1 * (fence->step - best.step);
      step = is_finite_point(*fence) ? cubic_minimum(best, *fence, best.step + margin, fence->step - margin)
                                     : best.step + margin;
    }
  }
  return best.loss < start.loss ? best : start;
}

}  // namespace symgrad::detail
