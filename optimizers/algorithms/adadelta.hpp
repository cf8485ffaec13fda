#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For Adadelta.
struct AdadeltaOptions {
  Hyperparameter learning_rate = 1e-3;
  double rho = 0.95;
  double epsilon = 1e-8;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  std::string name = "Adadelta";
};

/// With the slots "accum" a and "accum_update" d:
/// a = ρ a + (1 - ρ) g²;  u = g sqrt(d + ε) / sqrt(a + ε);  d = ρ d + (1 - ρ) u²;  x -= rate u.
class Adadelta : public Optimizer {
 public:
  explicit Adadelta(AdadeltaOptions options = {}, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdadeltaOptions options_;
};

}  // namespace symgrad
