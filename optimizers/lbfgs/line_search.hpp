#pragma once

#include <functional>

#include "lbfgs.hpp"

namespace symgrad::detail {

/// The loss and its derivative at some distance along a line.
struct LinePoint {
  double step, loss, slope;
};

/// A point that meets the strong Wolfe conditions or, failing that, the lowest one found. The first trial is at 1.
/// That may be `start`, whose step is 0 and whose slope is negative. A point that is not finite counts as too far.
/// Losses that differ by no more than `loss_rounding` cannot be told apart.
LinePoint search_line(const std::function<LinePoint(double step)>& evaluate, const LinePoint& start,
                      double loss_rounding, const LBFGSOptions& options);

}  // namespace symgrad::detail
