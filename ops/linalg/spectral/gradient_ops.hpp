// The ops of which the gradients of this folder's functions are made.
#pragma once

#include "../../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// `left diag(slopes) rightᵀ`: the gradient of a function of the `values` of a decomposition of `matrix`. It is one op
/// so that its own gradient can avoid the vectors' derivatives, which do not exist where values repeat. Batches
/// broadcast.
struct SpectralGradient {
  Output matrix, values, left, right, slopes;
  bool is_symmetric;

  Output build() const;
};

/// The exponential of `matrices[0]`, differentiated once along each of the others. All have one shape.
Output exponential_derivative(const Outputs& matrices);

/// A float64 matrix with its pseudo-inverse and its rank, as a 1 by 1 matrix.
struct PseudoInverse {
  Output matrix, inverse, rank;

  PseudoInverse transposed() const;
  /// The product with `b`. Its gradient goes to `matrix` and to `b`, and reuses the inverse. Batches broadcast.
  Output times(const Output& b) const;
};

}  // namespace symgrad::detail
