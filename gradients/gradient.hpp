#pragma once

#include <memory>

#include "../autodiff/graph/input.hpp"

namespace symgrad {

/// A value that is zero but for some rows: `values[i]` is added to row `indices[i]`, and indices may repeat.
struct IndexedSlices {
  Output values, indices, dense_shape;
};

/// A gradient, dense or sparse. Arithmetic on it makes it dense; `scaled` keeps it sparse.
class Gradient {
 public:
  Gradient(Output dense);
  Gradient(IndexedSlices sparse);

  bool is_sparse() const;
  /// It is an error if the gradient is dense.
  IndexedSlices slices() const;
  /// For a sparse gradient, the first call builds the conversion.
  Output dense() const;
  operator Output() const { return dense(); }
  Graph graph() const;
  DType dtype() const;

  /// Times a scalar.
  Gradient scaled(Input factor) const;
  /// The sum, which is sparse if both are.
  Gradient plus(const Gradient& other) const;
  /// The same gradient with repeated rows added up, so that its indices are distinct and ascending.
  Gradient merged() const;

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace symgrad
