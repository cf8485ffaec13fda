// Decompositions and functions of matrices. The last two axes hold the matrices, and any before them are a batch.
// A matrix with an inf or a NaN gives NaNs, for itself alone.
//
// The functions are templates so that a program's own functions of the same names win (see ops/array/rearrange.hpp).
#pragma once

#include "../../../autodiff/graph/input.hpp"

namespace symgrad {

/// What `eigh` gives: `a = vectors diag(values) vectorsᵀ`.
struct Eigh {
  /// Ascending.
  Output values;
  /// Orthonormal columns. In each, the first element that has at least 0.9 of the largest magnitude is positive.
  Output vectors;
};

/// What `svd` gives: `a = u diag(s) vᵀ`. For `m` by `n` matrices, there are `min(m, n)` values.
struct Svd {
  /// Orthonormal columns, one for each value.
  Output u;
  /// Descending, and not negative.
  Output s;
  /// As `u`. In each column, the first element that has at least 0.9 of the largest magnitude is positive.
  Output v;
};

namespace detail {

Eigh eigh_factors(const Input& symmetric);
Svd svd_factors(const Input& a);
Output matrix_exponential(const Input& a);
Output least_squares_solution(const Input& a, const Input& b);

}  // namespace detail

/// The eigenvalues and eigenvectors of a symmetric matrix. Only its lower triangle is read, and its gradient is
/// symmetric. Vectors that nothing reads are not computed.
///
/// A function of the values alone has a finite gradient where they repeat. A gradient that flows into the vector of a
/// repeated value becomes NaN.
template <int = 0>
Eigh eigh(Input symmetric) {
  return detail::eigh_factors(symmetric);
}

/// The thin singular value decomposition. What `eigh` says of unread vectors and of repeated values holds here too.
template <int = 0>
Svd svd(Input a) {
  return detail::svd_factors(a);
}

/// The exponential of a square matrix, `I + a + a² / 2 + ...`. It has derivatives up to the order 12.
template <int = 0>
Output matrix_exp(Input a) {
  return detail::matrix_exponential(a);
}

/// Finds the `x` that minimises the norm of each column of `a x - b`, and the one of least norm if there are several.
/// So `a` may have any shape and rank. The batches broadcast. A `b` of rank 1 is one vector, and each `x` is then a
/// vector too. The gradient assumes that the rank stays the same.
template <int = 0>
Output least_squares(Input a, Input b) {
  return detail::least_squares_solution(a, b);
}

}  // namespace symgrad
