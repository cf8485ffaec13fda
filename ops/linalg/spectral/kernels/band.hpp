// The intermediate form of `eigh` and `svd`: a symmetric tridiagonal matrix, or an upper bidiagonal one.
#pragma once

#include "reflectors.hpp"

namespace symgrad::detail::spectral {

struct Band {
  double* diagonal;
  double* off_diagonal;  // Element i is in row i and column i + 1. There is room for `order` of them.
  int64_t order;

  Band part(int64_t first, int64_t count) const { return {diagonal + first, off_diagonal + first, count}; }
};

/// The workspace, in doubles, that either reduction needs for a matrix of that shape.
int64_t reduction_memory(int64_t rows, int64_t columns);

/// Reduces `a` to Q T Qᵀ, reading its lower triangle. Returns the reflectors of Q, which skip the first row and column.
/// They are stored in `a` and `taus`.
Reflectors tridiagonalize(const Matrix& a, const Band& t, double* taus, const Team& team, Memory memory);

/// Reduces the matrix in `q.vectors`, which has no more columns than rows, to Q B Pᵀ. The reflectors of Q overwrite it.
/// Those of P go to `p`, and skip the first row and column.
void bidiagonalize(const Reflectors& q, const Band& b, const Reflectors& p, const Team& team, Memory memory);

// The solvers leave the values on the diagonal, in no order, and the vectors in the same order. They return false if
// they do not converge. The matrix that was reduced must have its largest element near 1.

///@{
/// The QR algorithm. It accumulates its rotations into `z`, `u` and `v`, which have no rows if no vectors are wanted.
bool iterate_tridiagonal(const Band& t, const Matrix& z);
bool iterate_bidiagonal(const Band& b, const Matrix& u, const Matrix& v);
///@}

/// The workspace, in doubles, that divide and conquer needs.
int64_t divide_and_conquer_memory(int64_t order);

///@{
/// Divide and conquer. `z`, `u` and `v` start as identities.
bool divide_tridiagonal(const Band& t, const Matrix& z, const Team& team, Memory memory);
bool divide_bidiagonal(const Band& b, const Matrix& u, const Matrix& v, const Team& team, Memory memory);
///@}

}  // namespace symgrad::detail::spectral
