#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Options of Adafactor.
struct AdafactorOptions {
  /// The "rate" of the formula, which is relative to the variable's size: a number, or a scalar of the graph.
  Hyperparameter learning_rate = 1e-2;
  /// 0 or less. Step t gives its squared gradient the weight t^beta2_decay.
  double beta2_decay = -0.8;
  /// Keeps the divisors away from 0. By default, the machine epsilon of the slots' dtype.
  std::optional<double> epsilon1 = {};
  /// The least size that a variable counts as, so that one which starts at 0 moves.
  double epsilon2 = 1e-3;
  /// 1 or more. A direction whose root mean square is above this is scaled down to it.
  double d = 1;
  /// Decoupled weight decay: each step also subtracts this times the rate times the variable.
  double weight_decay = 0;
  /// The name of the training op, and the last part of the names of the slots.
  std::string name = "Adafactor";
  /// Which variables get the weight decay. By default, all.
  std::function<bool(const Variable&)> decays = {};
};

/// PyTorch's Adafactor. At a variable's step t, which its int64 slot "step" counts:  u = g / max(sqrt(v), ε1);
/// x = (1 - rate weight_decay) x - min(rate, 1 / sqrt(t)) max(ε2, rms(x)) u / max(1, rms(u) / d).
///
/// For a scalar or a vector, v is the slot "variance", a running mean of g². Otherwise "row_var" and "col_var" hold
/// that mean over the last axis and over the one before, and v = row_var col_var / max(mean(row_var), ε1). A sparse
/// gradient is made dense.
class Adafactor : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit Adafactor(AdafactorOptions options = {}, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdafactorOptions options_;
};

}  // namespace symgrad
