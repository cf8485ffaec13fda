#pragma once

#include "traced_function.hpp"

namespace symgrad::detail {

/// An ODE together with *probes*: the first and second derivatives of its solution along one fixed direction, which
/// moves every element of the start and of the parameters. The direction is irregular, so steps that resolve the probes
/// resolve any derivative, even where the solution itself stands still.
///
/// Its state has the solution and then the probes on a new axis 0. A probe that some op has no rule for is left out.
class ProbedSystem {
 public:
  /// `slope` takes a time like `t`, and a state like `start`.
  ProbedSystem(const TracedFunction& slope, const Output& t, const Output& start);

  const Output& first_state() const { return first_state_; }
  Output slope(const Output& t, const Output& state) const { return slope_({t, state}); }

 private:
  TracedFunction trace(const TracedFunction& slope, const Output& t, const Output& start);

  Output first_state_;
  TracedFunction slope_;
};

/// The slope that a user's function gives for `y`, checked for its shape.
Output slope_shaped_like(const Output& slope, const Output& y);

}  // namespace symgrad::detail
