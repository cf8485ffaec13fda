#pragma once

#include "layer.hpp"

namespace symgrad::layers {

/// For RMSNorm.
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
  /// Its variable is "gain", which starts at 1.
  explicit RMSNorm(std::string name, RMSNormOptions options = {}, Location = Location::here());
  /// The result has the shape of `x`.
  Output operator()(Input x) const;

 private:
  RMSNormOptions options_;
};

}  // namespace symgrad::layers
