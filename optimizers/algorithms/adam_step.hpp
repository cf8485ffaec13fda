#pragma once

#include <utility>

#include "../optimizer_access.hpp"
#include "running_mean.hpp"

namespace symgrad::detail {

/// What Adam, Nadam and AdamW share in step t, for one variable.
class AdamStep {
 public:
  template <class Options>
  AdamStep(Optimizer& optimizer, const Options& options, const Variable& variable)
      : beta1_(options.beta1), beta2_(options.beta2), rate_(options.learning_rate.like(variable)) {
    const auto power = [&](std::string_view name, double beta) {
      return OptimizerAccess::power(optimizer, variable, name, beta, options.steps_per_variable);
    };
    const Output beta1_power = power("beta1_power", beta1_);
    root_correction_ = sqrt(1 - power("beta2_power", beta2_));
    size_ = rate_ * root_correction_ / (1 - beta1_power);
  }

  const Output& rate() const { return rate_; }
  /// sqrt(1 - β2^t).
  const Output& root_correction() const { return root_correction_; }
  /// rate sqrt(1 - β2^t) / (1 - β1^t).
  const Output& size() const { return size_; }

  /// Takes `g` into the slots m and v, and returns their new values.
  std::pair<Output, Output> advance(Outputs& slots, const Output& g) const {
    slots[0] = running_mean(slots[0], g, beta1_);
    slots[1] = running_mean_square(slots[1], g, beta2_);
    return {slots[0], slots[1]};
  }

 private:
  double beta1_, beta2_;
  Output rate_, root_correction_, size_;
};

}  // namespace symgrad::detail
