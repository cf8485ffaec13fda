// What several layers build.
#pragma once

#include "../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// The product along the last axis of `x`, as one matrix product whatever its other axes are.
/// A `weight` that is a variable, or its cast, is declared to be [inputs, outputs].
Output project(const Output& x, const Output& weight);

/// A layer's `training` argument, which is a C++ bool or a bool scalar of the graph.
class TrainingFlag {
 public:
  TrainingFlag(const Input& training, const Graph& graph);

  bool may_train() const { return known_ != false; }
  /// Builds no choice if the flag is a constant.
  Output choose(const Output& in_training, const Output& in_inference) const;

 private:
  Output flag_;
  std::optional<bool> known_;
};

}  // namespace symgrad::detail
