#pragma once

#include "../ops/nn/convolution.hpp"
#include "../ops/random/init.hpp"
#include "layer.hpp"

namespace symgrad::layers {

/// Options of Conv1D, Conv3D and the transposed convolutions.
template <std::size_t Axes>
struct ConvNDOptions {
  ///@{
  /// As in `Conv2DOptions`, with a number for each axis.
  std::array<int, Axes> size = detail::on_each_axis<Axes>(3);
  std::array<int, Axes> strides = detail::on_each_axis<Axes>(1);
  Padding padding = Padding::valid;
  std::array<int, Axes> dilations = detail::on_each_axis<Axes>(1);
  Activation activation = {};
  bool use_bias = true;
  Initializer initializer = init::glorot_uniform();
  int groups = 1;
  std::array<int, Axes> pad_before = {};
  std::array<int, Axes> pad_after = {};
  ///@}
  /// As in `TransposedConvolutionOptions`. Only a transposed convolution takes it.
  std::array<int, Axes> output_padding = {};
  ///@{
  /// As in `WeightOptions`.
  bool trainable = true;
  std::optional<DType> variable_dtype = {};
  ///@}
};

/// A convolution along one to three axes, a bias and an activation, for inputs of shape [batch, extents..., channels].
/// "weight" is [sizes..., channels / groups, filters] or, if it is transposed, [sizes..., filters / groups, channels].
template <std::size_t Axes, bool IsTransposed = false>
class ConvND : public Layer {
  static_assert(Axes >= 1 && Axes <= 3, "a convolution has one to three spatial axes");

 public:
  /// Makes the layer. `filters` is the number of channels of the result.
  ConvND(std::string name, std::int64_t filters, ConvNDOptions<Axes> options = {}, Location = Location::here());
  /// Builds the layer on `x`.
  Output operator()(Input x) const;

 private:
  std::int64_t filters_;
  ConvNDOptions<Axes> options_;
};

///@{
/// The layers of `conv1d`, `conv3d`, `conv1d_transpose` and so on.
using Conv1D = ConvND<1>;
using Conv3D = ConvND<3>;
using Conv1DTranspose = ConvND<1, true>;
using Conv2DTranspose = ConvND<2, true>;
using Conv3DTranspose = ConvND<3, true>;
///@}

}  // namespace symgrad::layers
