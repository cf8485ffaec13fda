#pragma once

#include "conv_nd.hpp"

namespace symgrad::layers {

/// Options of Conv2D. Pairs are {down, across}.
struct Conv2DOptions {
  /// The height and width of the filter.
  std::array<int, 2> size = {3, 3};
  ///@{
  /// As in `ConvolutionOptions`.
  std::array<int, 2> strides = {1, 1};
  Padding padding = Padding::valid;
  std::array<int, 2> dilations = {1, 1};
  ///@}
  /// The activation, which is applied last. By default, none.
  Activation activation = {};
  /// False leaves out "bias".
  bool use_bias = true;
  /// The initializer of the weight. The bias starts at 0.
  Initializer initializer = init::glorot_uniform();
  /// The channels are cut into so many groups, each of which makes its share of the filters.
  int groups = 1;
  ///@{
  /// As in `ConvolutionOptions`.
  std::array<int, 2> pad_before = {};
  std::array<int, 2> pad_after = {};
  ///@}
  ///@{
  /// As in `WeightOptions`.
  bool trainable = true;
  std::optional<DType> variable_dtype = {};
  ///@}
};

/// `activation(conv2d(images, weight) + bias)` for images of shape [batch, height, width, channels].
/// "weight" is [size down, size across, channels / groups, filters], and "bias" is [filters].
class Conv2D : public ConvND<2> {
 public:
  /// Makes the layer. `filters` is the number of channels of the result.
  Conv2D(std::string name, std::int64_t filters, Conv2DOptions options = {}, Location = Location::here());
  /// Builds the layer on `images`.
  Output operator()(Input images) const { return ConvND<2>::operator()(images); }
};

}  // namespace symgrad::layers
