#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For Lion.
struct LionOptions {
  Hyperparameter learning_rate;
  double beta1 = 0.9;
  double beta2 = 0.99;
  double weight_decay = 1e-3;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  std::string name = "Lion";
};

/// With the slot "m":  x -= rate (sign(β1 m + (1 - β1) g) + weight_decay x);  then m = β2 m + (1 - β2) g.
class Lion : public Optimizer {
 public:
  explicit Lion(LionOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  LionOptions options_;
};

}  // namespace symgrad
