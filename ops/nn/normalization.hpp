#pragma once

#include "../reduce/reduce.hpp"

namespace symgrad {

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

/// Adds a vector along the last axis. Unlike `+`, it does not repeat a vector of one element.
Output bias_add(Input x, Input bias);

/// Half the sum of squares.
Output l2_loss(Input x);

}  // namespace symgrad
