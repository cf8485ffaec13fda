#pragma once

#include "adam.hpp"

namespace symgrad {

/// Adam with the largest recent gradient in place of the root mean square. At step t, with the slots "m" and "v":
/// m = β1 m + (1 - β1) g;  v = max(β2 v, |g|);  x -= rate / (1 - β1^t) m / (v + ε).
class AdaMax : public Optimizer {
 public:
  /// Makes the optimizer. Throws InvalidArgument for an option that is out of range.
  explicit AdaMax(AdamOptions options = {}, Location = Location::here());

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override;

 private:
  AdamOptions options_;
};

}  // namespace symgrad
