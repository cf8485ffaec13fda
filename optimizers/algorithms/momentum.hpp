#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of Momentum.
struct MomentumOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate;
  /// The decay of the slot "momentum" in each step.
  double momentum = 0.9;
  /// Take Nesterov's look-ahead.
  bool use_nesterov = false;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  /// The name of the training op, and the last part of the names of the slots.
  std::string name = "Momentum";
};

/// Gradient descent with momentum. With the slot "momentum" a:
/// a = momentum a + g;  x -= rate a, or with Nesterov's look-ahead x -= rate (g + momentum a).
class Momentum : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit Momentum(MomentumOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  MomentumOptions options_;
};

}  // namespace symgrad
