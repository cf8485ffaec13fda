// Ops that read a value's shape, or view its elements in another shape. A view is copied only if a reader needs that.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// The extents of a value to be made: a Shape, a list such as `{dim(x, 0), 4}`, or an int32 or int64 vector.
class ShapeInput {
 public:
  /// Extents that are all numbers.
  ShapeInput(const Shape& shape) : ShapeInput(std::vector<std::int64_t>(shape.begin(), shape.end())) {}
  /// Extents that are all numbers, from a vector.
  ShapeInput(const std::vector<std::int64_t>& extents) {
    for (const std::int64_t extent : extents) extents_.emplace_back(extent, Location());
  }
  ///@{
  /// Each is a number or an integer scalar of the graph.
  ShapeInput(std::initializer_list<Input> extents) : extents_(extents) {}
  ShapeInput(std::vector<Input> extents) : extents_(std::move(extents)) {}
  ///@}
  /// An int32 or int64 vector, whose length must be known.
  ShapeInput(const Output& vector) : vector_(vector) {}

  /// The extents as a vector in `graph`.
  Output output_in(const Graph& graph) const;

 private:
  std::vector<Input> extents_;
  std::optional<Output> vector_;
};

/// The extents of `x`, as an int64 vector.
Output shape_of(Input x);
/// One extent of `x`, as an int64 scalar, for those known only at the run. A negative axis counts from the end.
Output dim(Input x, int axis);
/// The number of elements of `x`, as an int64 scalar.
Output element_count(Input x);

/// Gives the elements of `x` another shape, in row-major order. One extent may be -1, and is then inferred.
Output reshape(Input x, const ShapeInput& shape);
/// Inserts an axis of extent 1.
Output expand_dims(Input x, int axis);
/// Drops these axes, which must have extent 1. By default it drops all such axes, and every extent must be known.
Output squeeze(Input x, const std::vector<int>& axes = {});
/// Broadcasts `x` to `shape`, by NumPy's rule.
Output broadcast_to(Input x, const ShapeInput& shape);
/// Permutes the axes: axis `i` of the result is axis `permutation[i]` of `x`. By default the axes are reversed.
Output transpose(Input x, std::vector<int> permutation = {});

/// The value of `x`, as a node of its own.
Output identity(Input x);
/// The value of `x`, through which no gradient flows.
Output stop_gradient(Input x);

}  // namespace symgrad
