#pragma once

#include "traced_function.hpp"

namespace symgrad::detail {

/// An ODE augmented with *probes*: the first and second forward sensitivities of its solution along one fixed
/// direction, which perturbs every element of the start and of the parameters. The direction is pseudo-random, so steps
/// that resolve the probes resolve any derivative, even where the solution is at an equilibrium.
///
/// Its state stacks the solution and the probes on a new axis 0. A probe is left out if an op lacks the rule for it.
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
