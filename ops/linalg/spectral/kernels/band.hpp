// The middle of both decompositions: a symmetric tridiagonal matrix, or an upper bidiagonal one.
#pragma once

#include "reflectors.hpp"

namespace symgrad::detail::spectral {

struct Band {
  double* diagonal;
  double* off_diagonal;  // Element i is in row i and column i + 1. There is room for `order` of them.
  int64_t order;

  Band part(int64_t first, int64_t count) const { return {diagonal + first, off_diagonal + first, count}; }
};

/// The elements of memory that either reduction takes for a matrix of that shape.
int64_t reduction_memory(int64_t rows, int64_t columns);

/// a = Q T Qᵀ, from the lower triangle of `a`. Returns Q without its first row and column; it lies in `a` and `taus`.
Reflectors tridiagonalize(const Matrix& a, const Band& t, double* taus, const Team& team, Memory memory);

/// a = Q B Pᵀ, for an `a` that is not wide. `q.vectors` is `a`. `p` is for P without its first row and column.
void bidiagonalize(const Reflectors& q, const Band& b, const Reflectors& p, const Team& team, Memory memory);

// The solvers leave the values on the diagonal, in no order, and the vectors in the same order. They return false if
// they do not converge. The matrix that was reduced must have its largest element near 1.

///@{
/// The QR algorithm. It multiplies `z`, `u` and `v`, which may have no rows, by the vectors.
bool iterate_tridiagonal(const Band& t, const Matrix& z);
bool iterate_bidiagonal(const Band& b, const Matrix& u, const Matrix& v);
///@}

/// The elements of memory that either of the next two takes.
int64_t divide_and_conquer_memory(int64_t order);

///@{
/// Divide and conquer. `z`, `u` and `v` start as identities.
bool divide_tridiagonal(const Band& t, const Matrix& z, const Team& team, Memory memory);
bool divide_bidiagonal(const Band& b, const Matrix& u, const Matrix& v, const Team& team, Memory memory);
///@}

}  // namespace symgrad::detail::spectral
