#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For RMSProp.
struct RMSPropOptions {
  Hyperparameter learning_rate;
  double decay = 0.9;
  double momentum = 0;
  double epsilon = 1e-10;
  /// Divide by the running variance of the gradient, not by its mean square.
  bool centered = false;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  std::string name = "RMSProp";
};

/// TensorFlow's RMSProp. With the slots "rms" r, which starts at 1, "mg" c, only if centered, and "momentum" p:
/// r = decay r + (1 - decay) g²;  c = decay c + (1 - decay) g;  p = momentum p + rate g / sqrt(r - c² + ε);  x -= p.
class RMSProp : public Optimizer {
 public:
  explicit RMSProp(RMSPropOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  RMSPropOptions options_;
};

}  // namespace symgrad
