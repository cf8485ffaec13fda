#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For Lion.
struct LionOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate;
  /// The share of "m" in the direction of a step.
  double beta1 = 0.9;
  /// The share of "m" that each step keeps.
  double beta2 = 0.99;
  /// Each step also takes this share of the variable away, times the rate.
  double weight_decay = 1e-3;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  /// That of the training op, and the last part of the names of the slots.
  std::string name = "Lion";
};

/// With the slot "m":  x -= rate (sign(β1 m + (1 - β1) g) + weight_decay x);  then m = β2 m + (1 - β2) g.
class Lion : public Optimizer {
 public:
  /// Throws InvalidArgument for an option that is out of range.
  explicit Lion(LionOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  LionOptions options_;
};

}  // namespace symgrad
