#pragma once

#include <cstdint>
#include <functional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Options of `solve_ode`.
struct OdeOptions {
  /// The estimated error of a step, in each element, is at most `absolute_tolerance` plus this times the element's
  /// size. It counts as at least 8 roundings of the dtype, which is 1e-6 in float32.
  double relative_tolerance = 1e-8;
  /// The error that a step may have in the elements that are near 0.
  double absolute_tolerance = 1e-10;
  /// A run that tries more steps is an error. The steps that end on one of the `times` do not count.
  std::int64_t max_steps = 1'000'000;
};

/// Solves y' = slope(t, y) by Dormand and Prince's adaptive Runge-Kutta method, and returns y at each of `times`, on a
/// new axis 0. `times` is an ascending vector, which may repeat a time, and whose first is that of `start`.
///
/// `slope` is called once, with a scalar `t`, and gives the dtype and shape of `y`. The result has derivatives for
/// `start`, `times` and all that `slope` captures. Those of first and second order are about as accurate as the value.
/// A run is an error if the equation is too stiff for `max_steps`, or if the solution does not stay finite.
template <int = 0>
Output solve_ode(const std::function<Output(const Output& t, const Output& y)>& slope, Input start, Input times,
                 const OdeOptions& options = {});

}  // namespace symgrad
