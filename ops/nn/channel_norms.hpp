// Norms of floats in the layout [batch, any spatial axes..., channels]. Each gives
// `(x - mean) / sqrt(variance + epsilon) * gain + bias`, where `gain` and `bias` have one element for each channel, or
// are scalars. They are templates for the reason that rearrange.hpp gives.
#pragma once

#include "../array/rearrange.hpp"
#include "normalization.hpp"

namespace symgrad {

/// For `group_norm`, `instance_norm` and `batch_norm`.
struct ChannelNormOptions {
  /// Added to the variance.
  double epsilon = 1e-5;
};

namespace detail {

struct BatchNormalized {
  Output output;
  Moments moments;  // One of each for each channel.
};

Output normalized_in_groups(const Input& x, std::int64_t groups, const Input& gain, const Input& bias, double epsilon);
Output normalized_in_instances(const Input& x, const Input& gain, const Input& bias, double epsilon);
BatchNormalized normalized_in_batch(const Input& x, const Input& gain, const Input& bias, double epsilon);
Output normalized_with(const Input& x, const Input& gain, const Input& bias, const Input& mean, const Input& variance,
                       double epsilon);

}  // namespace detail

/// With the moments of each example's `groups` runs of neighbouring channels. `groups` must divide the channels.
template <int = 0>
Output group_norm(Input x, detail::CountArgument groups, Input gain, Input bias, ChannelNormOptions options = {}) {
  return detail::normalized_in_groups(x, groups.count, gain, bias, options.epsilon);
}

/// With the moments of each channel of each example.
template <int = 0>
Output instance_norm(Input x, Input gain, Input bias, ChannelNormOptions options = {}) {
  return detail::normalized_in_instances(x, gain, bias, options.epsilon);
}

/// With the moments of each channel in the whole batch, as in training. `layers::BatchNorm` keeps their averages.
template <int = 0>
Output batch_norm(Input x, Input gain, Input bias, ChannelNormOptions options = {}) {
  return detail::normalized_in_batch(x, gain, bias, options.epsilon).output;
}

/// With a given mean and variance for each channel, as in inference.
template <int = 0>
Output batch_norm(Input x, Input gain, Input bias, Input mean, Input variance, ChannelNormOptions options = {}) {
  return detail::normalized_with(x, gain, bias, mean, variance, options.epsilon);
}

}  // namespace symgrad
