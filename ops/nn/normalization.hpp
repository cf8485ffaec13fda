#pragma once

#include "../reduce/reduce.hpp"

namespace symgrad {
namespace detail {

Output rms_normalized(const Input& x, const Input& gain, double epsilon);

}  // namespace detail

/// What `moments` gives.
struct Moments {
  /// As `reduce_mean` gives it, but corrected for the rounding of the sum, so that equal values have a variance of 0.
  Output mean;
  /// The mean square of the distances from the mean, with no correction for a sample.
  Output variance;
};

/// The mean and the variance along the axes.
Moments moments(Input x, const ReduceOptions& options = {});

/// `(x - mean) / sqrt(variance + epsilon)`, with the moments of each row along the last axis.
Output standardize(Input x, double epsilon = 1e-5);

/// `standardize(x) * gain + bias`.
Output layer_norm(Input x, Input gain, Input bias, double epsilon = 1e-5);

/// `x / sqrt(mean(x²) + epsilon) * gain`, with the mean of each row along the last axis.
template <int = 0>  // So that a program's own function of this name wins.
Output rms_norm(Input x, Input gain, double epsilon = 1e-6) {
  return detail::rms_normalized(x, gain, epsilon);
}

/// Adds a vector along the last axis. Unlike `+`, it does not repeat a vector of one element.
Output bias_add(Input x, Input bias);

/// Half the sum of squares.
Output l2_loss(Input x);

}  // namespace symgrad
