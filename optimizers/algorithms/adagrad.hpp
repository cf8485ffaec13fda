#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For Adagrad.
struct AdagradOptions {
  Hyperparameter learning_rate;
  /// Above 0, since there is no epsilon.
  double initial_accumulator_value = 0.1;
  std::string name = "Adagrad";
};

/// a += g²;  x -= rate g / sqrt(a). The slot is "accumulator".
class Adagrad : public Optimizer {
 public:
  explicit Adagrad(AdagradOptions options, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdagradOptions options_;
};

}  // namespace symgrad
