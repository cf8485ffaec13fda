#pragma once

#include <memory>
#include <optional>

#include "../autodiff/graph/input.hpp"

namespace symgrad {

class Gradient;

namespace detail {
/// Returns the gradient with `node` as its `made_dense_by`, unless it is sparse or already has one.
Gradient blame_if_dense(const Gradient& gradient, const Node& node);
}  // namespace detail

/// A value that is zero but for some rows: `values[i]` is added to row `indices[i]`, and indices may repeat.
struct IndexedSlices {
  /// The rows, along axis 0.
  Output values;
  /// For each row of `values`, the row of the dense value that it is added to.
  Output indices;
  /// The extents of the dense value, as a vector.
  Output dense_shape;
};

/// A gradient, dense or sparse. Arithmetic on it makes it dense; `scaled` keeps it sparse.
class Gradient {
 public:
  /// A dense gradient.
  Gradient(Output dense);
  /// A sparse gradient.
  Gradient(IndexedSlices sparse);

  /// True if it has `slices`.
  bool is_sparse() const;
  /// Returns the rows and indices of a sparse gradient. It is an error if the gradient is dense.
  IndexedSlices slices() const;
  /// Returns the gradient as a dense value. For a sparse one, the first call builds the conversion.
  Output dense() const;
  /// Converts as `dense()` does.
  operator Output() const { return dense(); }
  /// The graph that it is in.
  Graph graph() const;
  /// The dtype of its values.
  DType dtype() const;

  /// Returns the gradient times a scalar. A sparse one stays sparse.
  Gradient scaled(Input factor) const;
  /// Returns the sum of two gradients, which is sparse if both are.
  Gradient plus(const Gradient& other) const;
  /// Returns the gradient with repeated rows added up, so that its indices are distinct and ascending.
  Gradient merged() const;

  /// Returns the node that made the gradient dense, or none if it is sparse. That is the forward op that gave the first
  /// dense term or, for a gradient that was made by hand, the node that computes it. It tells its name and the user's
  /// line.
  std::optional<Node> made_dense_by() const;

 private:
  friend Gradient detail::blame_if_dense(const Gradient& gradient, const Node& node);
  struct Sparse;

  const Output& values() const;
  detail::NodeData& dense_cause() const;

  Output values_;                   // The whole, or the values of the slices.
  std::shared_ptr<Sparse> sparse_;  // Null if it is dense.
  detail::NodeData* made_dense_by_ = nullptr;
};

}  // namespace symgrad
