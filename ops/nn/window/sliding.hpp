// Convolutions and pools along any number of axes, on values of shape [batch, extents..., channels]. They are all built
// from the ops on images: one axis is an image of one row, and a third is taken tap by tap, or by a second pool.
#pragma once

#include <cstdint>
#include <vector>

#include "../convolution.hpp"

namespace symgrad::detail {

/// How a window moves along one axis.
struct SlidingAxis {
  std::int64_t size = 1;  // A convolution takes it from its filter.
  std::int64_t stride = 1, dilation = 1;
  std::int64_t before = 0, after = 0;
  std::int64_t output_padding = 0;  // Of a transposed convolution.

  std::int64_t span() const { return (size - 1) * dilation + 1; }
};

/// "Same" padding, with which an extent `n` becomes `ceil(n / stride)`, and which end gets the extra element if it is
/// odd.
enum class SamePadding : std::uint8_t { none, odd_after, odd_before };

struct Sliding {
  std::vector<SlidingAxis> axes;
  SamePadding same = SamePadding::none;
  /// A pool also takes a last window that reaches past the padding, unless it would start after the last element.
  bool ceil_mode = false;
  /// A mean counts the padding as zeros.
  bool counts_padding = false;
  /// The filter is [outputs, inputs, taps...] instead of [taps..., inputs, outputs].
  bool has_taps_last = false;
};

/// What the public options of ops and layers have in common.
template <class Options, std::size_t Axes>
Sliding sliding_of(const Options& options, const std::array<int, Axes>& strides) {
  Sliding sliding = {.axes = std::vector<SlidingAxis>(Axes),
                     .same = options.padding == Padding::same ? SamePadding::odd_after : SamePadding::none};
  for (std::size_t i = 0; i < Axes; ++i) {
    sliding.axes[i] = {1, strides[i], options.dilations[i], options.pad_before[i], options.pad_after[i]};
    if constexpr (requires { options.output_padding; }) sliding.axes[i].output_padding = options.output_padding[i];
  }
  return sliding;
}

/// The number of groups follows from the channels of `x` and the inputs of `filter`.
Output convolve(const Output& x, const Output& filter, Sliding sliding);

/// A depthwise convolution of images, with a filter as for `depthwise_conv2d`.
Output convolve_depthwise(const Output& x, const Output& filter, Sliding sliding);

/// The transpose of `convolve` as a function of `x`, so this `x` has the filter's outputs as its channels.
Output convolve_transposed(const Output& x, const Output& filter, Sliding sliding, std::int64_t groups);

Output window_max(const Output& x, const Sliding& sliding);
Output window_mean(const Output& x, const Sliding& sliding);
Output window_sum(const Output& x, const Sliding& sliding);

/// For each window, the element of `labels` that lies at the first maximum of `x`. They are int64, have the shape of
/// `x`, and are not negative.
Output label_of_window_max(const Output& x, const Output& labels, const Sliding& sliding);

}  // namespace symgrad::detail
