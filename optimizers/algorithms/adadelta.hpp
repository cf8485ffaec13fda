#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of Adadelta.
struct AdadeltaOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate = 1e-3;
  /// The decay of both slots in each step.
  double rho = 0.95;
  /// Keeps the divisor away from 0.
  double epsilon = 1e-8;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  /// The name of the training op, and the last part of the names of the slots.
  std::string name = "Adadelta";
};

/// TensorFlow's Adadelta. With the slots "accum" a and "accum_update" d:
/// a = ρ a + (1 - ρ) g²;  u = g sqrt(d + ε) / sqrt(a + ε);  d = ρ d + (1 - ρ) u²;  x -= rate u.
class Adadelta : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit Adadelta(AdadeltaOptions options = {}, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdadeltaOptions options_;
};

}  // namespace symgrad
