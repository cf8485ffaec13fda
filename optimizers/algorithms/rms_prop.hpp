#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of RMSProp.
struct RMSPropOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate;
  /// The decay of "rms" and "mg" in each step.
  double decay = 0.9;
  /// The decay of the slot "momentum" in each step.
  double momentum = 0;
  /// Keeps the divisor away from 0.
  double epsilon = 1e-10;
  /// Divide by the running variance of the gradient, not by its mean square.
  bool centered = false;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  /// The name of the training op, and the last part of the names of the slots.
  std::string name = "RMSProp";
};

/// TensorFlow's RMSProp. With the slots "rms" r, which starts at 1, "mg" c, only if centered, and "momentum" p:
/// r = decay r + (1 - decay) g²;  c = decay c + (1 - decay) g;  p = momentum p + rate g / sqrt(r - c² + ε);  x -= p.
class RMSProp : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit RMSProp(RMSPropOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  RMSPropOptions options_;
};

}  // namespace symgrad
