#pragma once

#include "layer.hpp"

namespace symgrad::layers {

/// Options of PReLU.
struct PReLUOptions {
  /// Where the slopes start.
  double initial_slope = 0.25;
  /// One slope for all channels, instead of one for each.
  bool shared = false;
  ///@{
  /// As in `WeightOptions`.
  bool trainable = true;
  std::optional<DType> variable_dtype = {};
  ///@}
};

/// `prelu`, with slopes that are learned. The channels are the last axis.
class PReLU : public Layer {
 public:
  /// Makes the layer, whose variable is "slope".
  explicit PReLU(std::string name, PReLUOptions options = {}, Location = Location::here());
  /// Applies the layer. The result has the shape of `x`.
  Output operator()(Input x) const;

 private:
  PReLUOptions options_;
};

}  // namespace symgrad::layers
