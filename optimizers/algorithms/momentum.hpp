#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For Momentum.
struct MomentumOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate;
  /// The share of the slot "momentum" that each step keeps.
  double momentum = 0.9;
  /// Take Nesterov's look-ahead.
  bool use_nesterov = false;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  /// That of the training op, and the last part of the names of the slots.
  std::string name = "Momentum";
};

/// a = momentum a + g;  x -= rate a, or with Nesterov's look-ahead x -= rate (g + momentum a). The slot is "momentum".
class Momentum : public Optimizer {
 public:
  /// Throws InvalidArgument for an option that is out of range.
  explicit Momentum(MomentumOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  MomentumOptions options_;
};

}  // namespace symgrad
