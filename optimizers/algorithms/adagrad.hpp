#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of Adagrad.
struct AdagradOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate;
  /// The first value of "accumulator". It must be above 0, since there is no epsilon.
  double initial_accumulator_value = 0.1;
  /// The name of the training op, and the last part of the names of the slots.
  std::string name = "Adagrad";
};

/// TensorFlow's Adagrad. With the slot "accumulator" a:  a += g²;  x -= rate g / sqrt(a).
class Adagrad : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit Adagrad(AdagradOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdagradOptions options_;
};

}  // namespace symgrad
