// Running totals along an axis. A negative axis counts from the end.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Options of `cumsum` and `cumprod`.
struct CumulativeOptions {
  /// Leave each element out of its own result.
  bool exclusive = false;
  /// Start from the end of the axis.
  bool reverse = false;
};

/// The running sums along `axis`. Totals of float32 are kept as float64, so long ones stay accurate.
Output cumsum(Input x, int axis = 0, CumulativeOptions options = {});
/// The running products along `axis`. The gradient does not divide, so it is right where factors are 0.
Output cumprod(Input x, int axis = 0, CumulativeOptions options = {});

}  // namespace symgrad
