#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of Ftrl.
struct FtrlOptions {
  /// The "rate" of the formula. It must be above 0, since the formula divides by it.
  Hyperparameter learning_rate;
  /// The exponent of "accum" in the effective rate, which is 0 or less.
  double learning_rate_power = -0.5;
  /// The first value of "accum".
  double initial_accumulator_value = 0.1;
  /// The l1 of the formula, which sets small weights to exactly 0.
  double l1_regularization_strength = 0;
  /// The l2 of the formula.
  double l2_regularization_strength = 0;
  /// The shrinkage of the formula: an L2 penalty that joins the gradient, but not "accum".
  double l2_shrinkage_regularization_strength = 0;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  /// The name of the training op, and the last part of the names of the slots.
  std::string name = "Ftrl";
};

/// Follow the regularized leader. With the slots "accum" a and "linear" z, q = -learning_rate_power and n = a + g²:
/// z += g + 2 shrinkage x - (n^q - a^q) / rate x;  x = (clip(z, -l1, l1) - z) / (n^q / rate + 2 l2);  a = n.
///
/// It computes x afresh from z. So unless it is lazy, its first step sets the rows without a gradient to 0.
class Ftrl : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit Ftrl(FtrlOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  FtrlOptions options_;
};

}  // namespace symgrad
