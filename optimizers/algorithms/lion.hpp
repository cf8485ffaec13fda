#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of Lion.
struct LionOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate;
  /// The weight of "m" in the direction of a step.
  double beta1 = 0.9;
  /// The decay of "m" in each step.
  double beta2 = 0.99;
  /// Decoupled weight decay: each step also subtracts this times the rate times the variable.
  double weight_decay = 1e-3;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  /// The name of the training op, and the last part of the names of the slots.
  std::string name = "Lion";
};

/// Lion, which steps by the sign of a momentum. With the slot "m":
/// x -= rate (sign(β1 m + (1 - β1) g) + weight_decay x);  then m = β2 m + (1 - β2) g.
class Lion : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit Lion(LionOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  LionOptions options_;
};

}  // namespace symgrad
