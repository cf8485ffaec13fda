#pragma once

#include "../autodiff/graph/input.hpp"

namespace symgrad::layers {

/// `dropout` in training, and nothing otherwise. It has no variables, and each call draws a mask of its own.
class Dropout {
 public:
  /// Makes the layer. `rate`, the probability of dropping an element, is in [0, 1).
  explicit Dropout(double rate, Location = Location::here());
  /// Applies dropout if `training`, which is true, false or a bool scalar of the graph.
  Output operator()(Input x, Input training) const;

 private:
  double rate_;
};

}  // namespace symgrad::layers
