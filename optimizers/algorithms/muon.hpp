#pragma once

#include <array>

#include "../optimizer.hpp"

namespace symgrad {

/// By what Muon multiplies the learning rate for a matrix: PyTorch's `adjust_lr_fn`.
enum class MuonAdjustment {
  /// sqrt(max(1, outputs / inputs)).
  original,
  /// 0.2 sqrt(max(outputs, inputs)), with which AdamW's learning rate and weight decay carry over.
  match_rms_adamw,
  /// sqrt(outputs / inputs).
  spectral_unclamped
};

/// Options of Muon.
struct MuonOptions {
  /// The "rate" of the formula: a number, or a scalar of the graph such as a schedule.
  Hyperparameter learning_rate = 1e-3;
  /// Decoupled weight decay: each step also subtracts this times the rate times the variable.
  double weight_decay = 0.1;
  /// The decay of "momentum_buffer" in each step.
  double momentum = 0.95;
  /// Take Nesterov's look-ahead.
  bool nesterov = true;
  /// a, b and c of the Newton-Schulz iteration X = a X + (b X X' + c (X X')²) X.
  std::array<double, 3> ns_coefficients = {3.4445, -4.775, 2.0315};
  /// The least norm by which the iteration's input is divided.
  double epsilon = 1e-7;
  /// The number of iterations, below 100.
  int ns_steps = 5;
  /// The "adjustment" of the formula.
  MuonAdjustment adjust_lr_fn = MuonAdjustment::original;
  /// The name of the training op, and the last part of the names of the slots.
  std::string name = "Muon";
  /// Which matrices are [inputs, outputs], for the adjustment. By default those of the dense, recurrent and attention
  /// layers are. Any other counts as [outputs, inputs], as every matrix does in PyTorch.
  std::function<bool(const Variable&)> inputs_first = {};
};

/// PyTorch's Muon, for matrices alone. With the slot "momentum_buffer" b:  b = momentum b + (1 - momentum) g;
/// u = momentum b + (1 - momentum) g, or b without the look-ahead;  x = (1 - rate weight_decay) x - rate adjustment X.
///
/// X starts as u over its Frobenius norm, and the iteration brings its singular values near 1. That runs in float32 or
/// float64, not in PyTorch's bfloat16. A sparse gradient is made dense.
class Muon : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit Muon(MuonOptions options = {}, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  MuonOptions options_;
};

}  // namespace symgrad
