// The eigenvalues or singular values of one matrix that is not empty, and its vectors. Both functions overwrite `a`,
// and return false if it has an inf or a NaN. To skip the vectors, pass matrices with no rows. The vectors need only be
// as accurate as the dtype `needed`.
#pragma once

#include "team.hpp"

namespace symgrad::detail::spectral {

/// The workspace, in doubles, that either function needs for a matrix of that shape with that many left vectors.
int64_t decomposition_memory(int64_t rows, int64_t columns, int64_t vectors);

/// `a` holds the lower triangle of the symmetric matrix, with zeros above it. The values ascend.
bool decompose_symmetric(const Matrix& a, double* values, const Matrix& vectors, DType needed, const Team& team,
                         Memory memory);

/// `a` must have no more columns than rows. The values descend. `u` has the shape of `a`, or is square.
bool decompose_singular(const Matrix& a, double* values, const Matrix& u, const Matrix& v, DType needed,
                        const Team& team, Memory memory);

/// Scales these elements by a power of 2, so that the largest magnitude is near 1. Returns the divisor, or NaN if an
/// element is not finite.
double normalize(double* x, int64_t count);

}  // namespace symgrad::detail::spectral
