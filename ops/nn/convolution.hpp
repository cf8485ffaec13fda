// Ops that slide a window over sequences [batch, length, channels], images [batch, height, width, channels] or volumes
// [batch, depth, height, width, channels].
#pragma once

#include <array>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// What a window does at the edges of an image.
enum class Padding {
  /// The window stays inside the image, and any explicit padding.
  valid,
  /// An extent `n` becomes `ceil(n / stride)`. If the padding is odd, its extra row or column goes at the end.
  same
};

/// Options of `conv2d` and `depthwise_conv2d`. Pairs are {down, across}.
struct ConvolutionOptions {
  /// How far the window moves for each result.
  std::array<int, 2> strides = {1, 1};
  /// With `same`, the images are surrounded by zeros.
  Padding padding = Padding::valid;
  /// The distance between the pixels under neighbouring taps of the filter.
  std::array<int, 2> dilations = {1, 1};
  ///@{
  /// Explicit padding: how many zeros go at each end of each axis. Not with `Padding::same`.
  std::array<int, 2> pad_before = {};
  std::array<int, 2> pad_after = {};
  ///@}
};

/// Convolves images with a filter, as a cross-correlation. The filter has the shape [height, width, input channels,
/// output channels]. If the images have `g` times the filter's input channels, it is a grouped convolution with `g`
/// groups.
Output conv2d(Input images, Input filter, const ConvolutionOptions& options = {});

/// Convolves each channel with filters of its own. The filter has shape [height, width, channels, results for each
/// channel].
Output depthwise_conv2d(Input images, Input filter, const ConvolutionOptions& options = {});

/// Options of `max_pool` and `avg_pool`. Pairs are {down, across}.
struct PoolOptions {
  /// The height and width of the window.
  std::array<int, 2> size = {2, 2};
  /// How far the window moves for each result. By default, its size.
  std::optional<std::array<int, 2>> strides = {};
  /// With `same`, a window may reach past the edge, and takes only what is inside.
  Padding padding = Padding::valid;
  /// The distance between the pixels of a window.
  std::array<int, 2> dilations = {1, 1};
  ///@{
  /// Explicit padding: how far windows may reach past each end of each axis. Not with `Padding::same`.
  std::array<int, 2> pad_before = {};
  std::array<int, 2> pad_after = {};
  ///@}
  /// Rounds the number of windows up: a last one may reach past the padding, if it starts before the image ends.
  bool ceil_mode = false;
  /// A mean counts the padding as zeros. It never counts what `ceil_mode` adds.
  bool count_padding = false;
};

/// The largest element of each window. At a tie, the gradient goes to the first.
Output max_pool(Input images, const PoolOptions& options = {});

/// The mean of each window. By default, padding is not counted.
Output avg_pool(Input images, const PoolOptions& options = {});

namespace detail {
template <std::size_t Axes>
constexpr std::array<int, Axes> on_each_axis(int number) {
  std::array<int, Axes> numbers = {};
  for (int& each : numbers) each = number;
  return numbers;
}
}  // namespace detail

/// Options of `conv1d` and `conv3d`.
template <std::size_t Axes>
struct ConvolutionNDOptions {
  ///@{
  /// As in `ConvolutionOptions`, with a number for each axis.
  std::array<int, Axes> strides = detail::on_each_axis<Axes>(1);
  Padding padding = Padding::valid;
  std::array<int, Axes> dilations = detail::on_each_axis<Axes>(1);
  std::array<int, Axes> pad_before = {};
  std::array<int, Axes> pad_after = {};
  ///@}
};

/// Options of the transposed convolutions. An extent `n` becomes `(n - 1) * stride + (size - 1) * dilation + 1`, less
/// the padding, plus the output padding.
template <std::size_t Axes>
struct TransposedConvolutionOptions {
  ///@{
  /// The options of the convolution that is transposed. With `Padding::same`, an extent `n` becomes `n * stride`.
  std::array<int, Axes> strides = detail::on_each_axis<Axes>(1);
  Padding padding = Padding::valid;
  std::array<int, Axes> dilations = detail::on_each_axis<Axes>(1);
  std::array<int, Axes> pad_before = {};
  std::array<int, Axes> pad_after = {};
  ///@}
  /// Adds to the end of each axis. A strided convolution maps several extents to the same one, and this picks among
  /// them.
  std::array<int, Axes> output_padding = {};
  /// The input channels are cut into so many groups, each of which makes its own output channels.
  int groups = 1;
};

/// Options of the pools of sequences and of volumes.
template <std::size_t Axes>
struct PoolNDOptions {
  ///@{
  /// As in `PoolOptions`, with a number for each axis.
  std::array<int, Axes> size = detail::on_each_axis<Axes>(2);
  std::optional<std::array<int, Axes>> strides = {};
  Padding padding = Padding::valid;
  std::array<int, Axes> dilations = detail::on_each_axis<Axes>(1);
  std::array<int, Axes> pad_before = {};
  std::array<int, Axes> pad_after = {};
  bool ceil_mode = false;
  bool count_padding = false;
  ///@}
};

namespace detail {
// These are instantiated in the library.
template <class Options>
Output convolved(const Input& x, const Input& filter, const Options& options);
template <std::size_t Axes>
Output convolved_transposed(const Input& x, const Input& filter, const TransposedConvolutionOptions<Axes>& options);
template <class Options>
Output pooled(const Input& x, const Options& options, bool takes_max);
}  // namespace detail

/// Convolves sequences, as `conv2d` does images, with a filter of shape [length, input channels, output channels].
template <int = 0>
Output conv1d(Input sequences, Input filter, const ConvolutionNDOptions<1>& options = {}) {
  return detail::convolved(sequences, filter, options);
}

/// Convolves volumes, as `conv2d` does images, with a filter of shape [depth, height, width, input channels, output
/// channels].
template <int = 0>
Output conv3d(Input volumes, Input filter, const ConvolutionNDOptions<3>& options = {}) {
  return detail::convolved(volumes, filter, options);
}

///@{
/// A transposed convolution: the gradient of a convolution with this filter for its input. So the filter has the shape
/// [sizes..., output channels of a group, input channels].
template <int = 0>
Output conv1d_transpose(Input sequences, Input filter, const TransposedConvolutionOptions<1>& options = {}) {
  return detail::convolved_transposed(sequences, filter, options);
}
template <int = 0>
Output conv2d_transpose(Input images, Input filter, const TransposedConvolutionOptions<2>& options = {}) {
  return detail::convolved_transposed(images, filter, options);
}
template <int = 0>
Output conv3d_transpose(Input volumes, Input filter, const TransposedConvolutionOptions<3>& options = {}) {
  return detail::convolved_transposed(volumes, filter, options);
}
///@}

///@{
/// The largest element or the mean of each window of a sequence or a volume, as in `max_pool` and `avg_pool`.
template <int = 0>
Output max_pool1d(Input sequences, const PoolNDOptions<1>& options = {}) {
  return detail::pooled(sequences, options, true);
}
template <int = 0>
Output avg_pool1d(Input sequences, const PoolNDOptions<1>& options = {}) {
  return detail::pooled(sequences, options, false);
}
template <int = 0>
Output max_pool3d(Input volumes, const PoolNDOptions<3>& options = {}) {
  return detail::pooled(volumes, options, true);
}
template <int = 0>
Output avg_pool3d(Input volumes, const PoolNDOptions<3>& options = {}) {
  return detail::pooled(volumes, options, false);
}
///@}

}  // namespace symgrad
