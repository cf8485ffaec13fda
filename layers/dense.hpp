#pragma once

#include "../ops/random/init.hpp"
#include "layer.hpp"

namespace symgrad::layers {

/// Options of Dense.
struct DenseOptions {
  /// The activation, which is applied last. By default, none.
  Activation activation = {};
  /// False leaves out "bias".
  bool use_bias = true;
  /// The initializer of the weight. The bias starts at 0.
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
  /// Makes the layer. `units` is the last extent of the result.
  Dense(std::string name, std::int64_t units, DenseOptions options = {}, Location = Location::here());
  /// Applies the layer, from [..., inputs] to [..., units].
  Output operator()(Input x) const;

 private:
  std::int64_t units_;
  DenseOptions options_;
};

}  // namespace symgrad::layers
