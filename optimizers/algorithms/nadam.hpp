#pragma once

#include "adam.hpp"

namespace symgrad {

/// Adam with Nesterov's look-ahead: the step takes β1 m + (1 - β1) g in place of m.
class Nadam : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit Nadam(AdamOptions options = {}, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdamOptions options_;
};

}  // namespace symgrad
