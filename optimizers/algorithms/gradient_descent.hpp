#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For GradientDescent.
struct GradientDescentOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate;
  /// That of the training op.
  std::string name = "GradientDescent";
};

/// x -= rate g.
class GradientDescent : public Optimizer {
 public:
  /// Throws InvalidArgument for an option that is out of range.
  explicit GradientDescent(GradientDescentOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  GradientDescentOptions options_;
};

}  // namespace symgrad
