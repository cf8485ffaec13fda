// Norms of floats in the layout [batch, any spatial axes..., channels]. Each gives `(x - mean) / sqrt(variance +
// epsilon) * gain + bias`, where `gain` and `bias` have one element for each channel, or are scalars. They are
// templates so that a program's own functions of the same names win (see ops/array/rearrange.hpp).
#pragma once

#include "../array/rearrange.hpp"
#include "normalization.hpp"

namespace symgrad {

/// Options of `group_norm`, `instance_norm` and `batch_norm`.
struct ChannelNormOptions {
  /// Added to the variance.
  double epsilon = 1e-5;
};

namespace detail {

struct BatchNormalized {
  Output output;
  Moments moments;  // A mean and a variance for each channel.
};

Output normalized_in_groups(const Input& x, std::int64_t groups, const Input& gain, const Input& bias, double epsilon);
Output normalized_in_instances(const Input& x, const Input& gain, const Input& bias, double epsilon);
BatchNormalized normalized_in_batch(const Input& x, const Input& gain, const Input& bias, double epsilon);
Output normalized_with(const Input& x, const Input& gain, const Input& bias, const Input& mean, const Input& variance,
                       double epsilon);

}  // namespace detail

/// Normalises each example over `groups` groups of adjacent channels. `groups` must divide the number of channels.
template <int = 0>
Output group_norm(Input x, detail::CountArgument groups, Input gain, Input bias, ChannelNormOptions options = {}) {
  return detail::normalized_in_groups(x, groups.count, gain, bias, options.epsilon);
}

/// Normalises each channel of each example by its own mean and variance.
template <int = 0>
Output instance_norm(Input x, Input gain, Input bias, ChannelNormOptions options = {}) {
  return detail::normalized_in_instances(x, gain, bias, options.epsilon);
}

/// Normalises each channel by its mean and variance over the whole batch, as in training. `layers::BatchNorm` also
/// keeps their moving averages.
template <int = 0>
Output batch_norm(Input x, Input gain, Input bias, ChannelNormOptions options = {}) {
  return detail::normalized_in_batch(x, gain, bias, options.epsilon).output;
}

/// Normalises each channel by a given mean and variance, as in inference.
template <int = 0>
Output batch_norm(Input x, Input gain, Input bias, Input mean, Input variance, ChannelNormOptions options = {}) {
  return detail::normalized_with(x, gain, bias, mean, variance, options.epsilon);
}

}  // namespace symgrad
