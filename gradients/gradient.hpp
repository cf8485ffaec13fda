#pragma once

#include <memory>
#include <optional>

#include "../autodiff/graph/input.hpp"

namespace symgrad {

class Gradient;

namespace detail {
/// The gradient with `node`, of the same graph, as its `made_dense_by`, unless it is sparse or has been given one.
Gradient blame_if_dense(const Gradient& gradient, const Node& node);
}  // namespace detail

/// A value that is zero but for some rows: `values[i]` is added to row `indices[i]`, and indices may repeat.
struct IndexedSlices {
  /// The rows, along axis 0.
  Output values;
  /// For each, which row of the whole it is added to.
  Output indices;
  /// The extents of the whole, as a vector.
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
  /// It is an error if the gradient is dense.
  IndexedSlices slices() const;
  /// For a sparse gradient, the first call builds the conversion.
  Output dense() const;
  /// `dense()`.
  operator Output() const { return dense(); }
  /// The graph that it is in.
  Graph graph() const;
  /// That of the value whose gradient it is.
  DType dtype() const;

  /// Times a scalar.
  Gradient scaled(Input factor) const;
  /// The sum, which is sparse if both are.
  Gradient plus(const Gradient& other) const;
  /// The same gradient with repeated rows added up, so that its indices are distinct and ascending.
  Gradient merged() const;

  /// Why it is not sparse: the forward op that gave the first dense term or, for a gradient that was made by hand, the
  /// node that computes it. The node tells its name and the user's line. None if the gradient is sparse.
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
