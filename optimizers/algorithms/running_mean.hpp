#pragma once

#include "../../ops/elementwise/elementwise.hpp"

namespace symgrad::detail {

/// `decay mean + (1 - decay) value`. The difference is taken in the dtype of `mean`, so the weights add up to 1 there.
inline Output running_mean(const Output& mean, const Output& value, double decay) {
  const Output weight = Input(decay).output_like(mean);
  return weight * mean + (1 - weight) * value;
}

/// The running mean of the square of `value`. It scales before it squares, since the square alone may overflow.
inline Output running_mean_square(const Output& mean, const Output& value, double decay) {
  const Output weight = Input(decay).output_like(mean);
  return weight * mean + (1 - weight) * value * value;
}

}  // namespace symgrad::detail
