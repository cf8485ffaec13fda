#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// For AdamW.
struct AdamWOptions {
  Hyperparameter learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
  /// Leave the rows that a sparse gradient does not name as they are. Faster, but not the dense update.
  bool lazy = false;
  std::string name = "AdamW";
  /// Which variables get the weight decay. By default, all.
  std::function<bool(const Variable&)> decays = {};
};

/// PyTorch's AdamW. At step t, with the slots "m" and "v" of Adam:
/// x *= 1 - rate weight_decay;  x -= rate (m / (1 - β1^t)) / (sqrt(v / (1 - β2^t)) + ε).
class AdamW : public Optimizer {
 public:
  explicit AdamW(AdamWOptions options = {}, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdamWOptions options_;
};

}  // namespace symgrad
