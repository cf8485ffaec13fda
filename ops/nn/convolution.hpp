// Ops that slide a window over images of shape [batch, height, width, channels].
#pragma once

#include <array>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// What a window does at the edges of an image.
enum class Padding {
  /// The window stays inside the image.
  valid,
  /// An extent becomes itself over the stride, rounded up. An odd padding has its extra row or column at the end.
  same
};

/// For `conv2d` and `depthwise_conv2d`. Pairs are {down, across}.
struct ConvolutionOptions {
  /// How far the window moves for each result.
  std::array<int, 2> strides = {1, 1};
  /// With `same`, the images are surrounded by zeros.
  Padding padding = Padding::valid;
  /// The distance between the pixels that the filter meets.
  std::array<int, 2> dilations = {1, 1};
};

/// The cross-correlation with a filter of shape [height, width, input channels, output channels]. If the images have
/// a multiple of the filter's input channels, each such group of them makes its share of the output channels.
Output conv2d(Input images, Input filter, const ConvolutionOptions& options = {});

/// Filters each channel by itself. The filter has shape [height, width, channels, results for each channel].
Output depthwise_conv2d(Input images, Input filter, const ConvolutionOptions& options = {});

/// For `max_pool` and `avg_pool`. Pairs are {down, across}.
struct PoolOptions {
  /// Of the window.
  std::array<int, 2> size = {2, 2};
  /// By default, the size.
  std::optional<std::array<int, 2>> strides = {};
  /// With `same`, a window may reach past the edge, and takes only what is inside.
  Padding padding = Padding::valid;
};

/// The largest element of each window. At a tie, the gradient goes to the first.
Output max_pool(Input images, const PoolOptions& options = {});

/// The mean of each window. Padding is not counted.
Output avg_pool(Input images, const PoolOptions& options = {});

}  // namespace symgrad
