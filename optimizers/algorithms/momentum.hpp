#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For Momentum.
struct MomentumOptions {
  Hyperparameter learning_rate;
  double momentum = 0.9;
  bool use_nesterov = false;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  std::string name = "Momentum";
};

/// a = momentum a + g;  x -= rate a, or with Nesterov's look-ahead x -= rate (g + momentum a). The slot is "momentum".
class Momentum : public Optimizer {
 public:
  explicit Momentum(MomentumOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  MomentumOptions options_;
};

}  // namespace symgrad
