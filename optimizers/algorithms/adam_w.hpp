#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of AdamW.
struct AdamWOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate = 1e-3;
  /// The decay of "m" in each step.
  double beta1 = 0.9;
  /// The decay of "v" in each step.
  double beta2 = 0.999;
  /// Keeps the divisor away from 0.
  double epsilon = 1e-8;
  /// Decoupled weight decay: each step also subtracts this times the rate times the variable.
  double weight_decay = 0.01;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  /// The name of the training op, and the last part of the names of the slots.
  std::string name = "AdamW";
  /// Which variables get the weight decay. By default, all.
  std::function<bool(const Variable&)> decays = {};
  /// Divide by the largest v so far, which is kept in the slot "v_max".
  bool amsgrad = false;
  /// Each variable has its own powers of the betas, as in PyTorch, so one that joins late starts at its step 1.
  bool steps_per_variable = false;
};

/// PyTorch's AdamW. At step t, with the slots "m" and "v" of Adam:
/// x *= 1 - rate weight_decay;  x -= rate (m / (1 - β1^t)) / (sqrt(v / (1 - β2^t)) + ε).
class AdamW : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit AdamW(AdamWOptions options = {}, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdamWOptions options_;
};

}  // namespace symgrad
