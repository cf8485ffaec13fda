// The count of steps, and learning rates that follow from it.
#pragma once

#include "../../autodiff/graph/graph.hpp"
#include "../../autodiff/graph/input.hpp"
#include "../hyperparameter.hpp"

namespace symgrad {

/// Returns the graph's int64 variable "global_step", which is made on first use and starts at 0.
Variable global_step(const Graph& graph, Location = Location::here());

/// Returns an operation that runs `train` and adds 1 to the global step. Within that run, the step still has its old
/// value.
[[nodiscard]] Operation count_step(const Operation& train, Location = Location::here());

/// Learning-rate schedules. Each takes a scalar of the graph that counts steps from 0, and gives a float64 scalar for
/// any Hyperparameter.
namespace schedule {

/// Gives `values[0]` up to and including step `boundaries[0]`, then `values[1]` up to `boundaries[1]`, and so on. There
/// is one value more than there are boundaries, which must rise.
Output piecewise_constant(Input step, const std::vector<std::int64_t>& boundaries, const std::vector<double>& values);

/// Options of `exponential_decay`.
struct ExponentialOptions {
  /// The value at step 0.
  double initial;
  /// In this many steps, the value is multiplied by `decay_rate`.
  std::int64_t decay_steps;
  /// Below 1 for a value that falls.
  double decay_rate;
  /// Fall once in `decay_steps`, not a little in every step.
  bool staircase = false;
};
/// Decays exponentially, as initial × decay_rate^(step / decay_steps).
Output exponential_decay(Input step, const ExponentialOptions& options);

/// Options of `polynomial_decay`.
struct PolynomialOptions {
  /// The value at step 0.
  double initial;
  /// The step at which it reaches `end`.
  std::int64_t decay_steps;
  /// The value from then on.
  double end = 0;
  /// 1 gives a straight line.
  double power = 1;
};
/// Decays as end + (initial - end) (1 - step / decay_steps)^power, and stays at `end` from `decay_steps` on.
Output polynomial_decay(Input step, const PolynomialOptions& options);

/// Options of `cosine_decay`.
struct CosineOptions {
  /// The value at step 0.
  double initial;
  /// The step at which it reaches `end`.
  std::int64_t decay_steps;
  /// The value from then on.
  double end = 0;
};
/// Decays along half a cosine wave from `initial` to `end`, and stays at `end` from `decay_steps` on.
Output cosine_decay(Input step, const CosineOptions& options);

/// Scales `rate` by (step + 1) / steps for the first `steps` steps. The other schedules hold their first value before
/// step 0, so one of `step - steps` starts when the warm-up ends.
Output warm_up(Input step, std::int64_t steps, const Hyperparameter& rate);

}  // namespace schedule
}  // namespace symgrad
