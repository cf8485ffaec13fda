#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For Adagrad.
struct AdagradOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate;
  /// Above 0, since there is no epsilon.
  double initial_accumulator_value = 0.1;
  /// That of the training op, and the last part of the names of the slots.
  std::string name = "Adagrad";
};

/// a += g²;  x -= rate g / sqrt(a). The slot is "accumulator".
class Adagrad : public Optimizer {
 public:
  /// Throws InvalidArgument for an option that is out of range.
  explicit Adagrad(AdagradOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdagradOptions options_;
};

}  // namespace symgrad
