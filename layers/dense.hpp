#pragma once

#include "../ops/random/init.hpp"
#include "layer.hpp"

namespace symgrad::layers {

/// For Dense.
struct DenseOptions {
  /// Applied last. By default, none.
  Activation activation = {};
  /// False leaves out "bias".
  bool use_bias = true;
  /// For the weight. The bias starts at 0.
  Initializer initializer = init::glorot_uniform();
  ///@{
  /// As in `WeightOptions`.
  bool trainable = true;
  std::optional<DType> variable_dtype = {};
  ///@}
};

/// `activation(x weight + bias)` along the last axis, with "weight" [inputs, units] and "bias" [units].
class Dense : public Layer {
 public:
  /// `units` is the last extent of the result.
  Dense(std::string name, std::int64_t units, DenseOptions options = {}, Location = Location::here());
  /// From [..., inputs] to [..., units].
  Output operator()(Input x) const;

 private:
  std::int64_t units_;
  DenseOptions options_;
};

}  // namespace symgrad::layers
