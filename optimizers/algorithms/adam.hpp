#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of Adam, AdaMax and Nadam.
struct AdamOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate = 1e-3;
  /// The decay of "m" in each step.
  double beta1 = 0.9;
  /// The decay of "v" in each step.
  double beta2 = 0.999;
  /// Keeps the divisor away from 0.
  double epsilon = 1e-8;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  /// The name of the training op, and the last part of the names of the slots. By default, that of the class.
  std::string name = {};
  /// Each variable has its own powers of the betas, as in PyTorch, so one that joins late starts at its step 1.
  bool steps_per_variable = false;
};

/// TensorFlow's Adam. At step t, with the slots "m" and "v":
/// m = β1 m + (1 - β1) g;  v = β2 v + (1 - β2) g²;  x -= rate sqrt(1 - β2^t) / (1 - β1^t) m / (sqrt(v) + ε).
class Adam : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit Adam(AdamOptions options = {}, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdamOptions options_;
};

}  // namespace symgrad
