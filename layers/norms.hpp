// Layers that normalize, and then apply a "gain" and, but for RMSNorm, a "bias" along the last axis. Those start at 1
// and 0.
#pragma once

#include "../ops/nn/channel_norms.hpp"
#include "layer.hpp"

namespace symgrad::layers {

/// Options of LayerNorm, GroupNorm and InstanceNorm.
struct LayerNormOptions {
  /// Added to the variance.
  double epsilon = 1e-5;
  ///@{
  /// As in `WeightOptions`.
  bool trainable = true;
  std::optional<DType> variable_dtype = {};
  ///@}
};

/// Standardizes each row along the last axis.
class LayerNorm : public Layer {
 public:
  /// Makes the layer, whose variables are "gain" and "bias".
  explicit LayerNorm(std::string name, LayerNormOptions options = {}, Location = Location::here());
  /// Applies the layer. The result has the shape of `x`.
  Output operator()(Input x) const;

 private:
  LayerNormOptions options_;
};

/// Standardizes each example's groups of neighbouring channels, as `group_norm` does.
class GroupNorm : public Layer {
 public:
  /// Makes the layer, whose variables are "gain" and "bias". `groups` must divide the channels.
  GroupNorm(std::string name, std::int64_t groups, LayerNormOptions options = {}, Location = Location::here());
  /// Applies the layer to `x`, which is [batch, any spatial axes..., channels].
  Output operator()(Input x) const;

 private:
  std::int64_t groups_;
  LayerNormOptions options_;
};

/// Standardizes each channel of each example, as `instance_norm` does.
class InstanceNorm : public Layer {
 public:
  /// Makes the layer, whose variables are "gain" and "bias".
  explicit InstanceNorm(std::string name, LayerNormOptions options = {}, Location = Location::here());
  /// Applies the layer to `x`, which is [batch, spatial axes..., channels].
  Output operator()(Input x) const;

 private:
  LayerNormOptions options_;
};

/// Options of RMSNorm.
struct RMSNormOptions {
  /// Added to the mean square.
  double epsilon = 1e-6;
  ///@{
  /// As in `WeightOptions`.
  bool trainable = true;
  std::optional<DType> variable_dtype = {};
  ///@}
};

/// Divides each row along the last axis by its root mean square, as `rms_norm` does.
class RMSNorm : public Layer {
 public:
  /// Makes the layer, whose variable is "gain".
  explicit RMSNorm(std::string name, RMSNormOptions options = {}, Location = Location::here());
  /// Applies the layer. The result has the shape of `x`.
  Output operator()(Input x) const;

 private:
  RMSNormOptions options_;
};

/// Options of BatchNorm.
struct BatchNormOptions {
  /// The decay of the moving averages in each training run.
  double momentum = 0.99;
  /// Added to the variance.
  double epsilon = 1e-3;
  /// False freezes the whole layer, as in Keras: even in training it takes its moving averages, and leaves them alone.
  bool trainable = true;
  /// As in `WeightOptions`. The moving averages are never narrower than float32, where their small steps would be lost.
  std::optional<DType> variable_dtype = {};
};

/// Standardizes each channel, along the last axis, over all other axes.
class BatchNorm : public Layer {
 public:
  /// Makes the layer, whose variables are "gain", "bias", "moving_mean" and "moving_variance".
  explicit BatchNorm(std::string name, BatchNormOptions options = {}, Location = Location::here());

  /// Standardizes `x` by the batch's moments in training, and by the moving averages otherwise. `training` is true,
  /// false or a bool scalar of the graph. Any run that needs a training result also updates the moving averages.
  Output operator()(Input x, Input training) const;

 private:
  BatchNormOptions options_;
};

}  // namespace symgrad::layers
