#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of GradientDescent.
struct GradientDescentOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate;
  /// The name of the training op.
  std::string name = "GradientDescent";
};

/// Plain gradient descent:  x -= rate g.
class GradientDescent : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit GradientDescent(GradientDescentOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  GradientDescentOptions options_;
};

}  // namespace symgrad
