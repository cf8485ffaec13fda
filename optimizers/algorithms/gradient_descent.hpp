#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For GradientDescent.
struct GradientDescentOptions {
  Hyperparameter learning_rate;
  std::string name = "GradientDescent";
};

/// x -= rate g.
class GradientDescent : public Optimizer {
 public:
  explicit GradientDescent(GradientDescentOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  GradientDescentOptions options_;
};

}  // namespace symgrad
