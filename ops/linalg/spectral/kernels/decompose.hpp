// The eigenvalues or singular values of one matrix that is not empty, and its vectors. Both functions overwrite `a`,
// and return false if it has an inf or a NaN. Matrices for vectors that are not wanted have no rows. Those that
// are wanted need only be as accurate as the dtype `needed`.
#pragma once

#include "team.hpp"

namespace symgrad::detail::spectral {

/// The elements of memory that either function takes for a matrix of that shape, and so many vectors on its long side.
int64_t decomposition_memory(int64_t rows, int64_t columns, int64_t vectors);

/// `a` must be zero above its diagonal, and stands for the symmetric matrix. The values ascend.
bool decompose_symmetric(const Matrix& a, double* values, const Matrix& vectors, DType needed, const Team& team,
                         Memory memory);

/// `a` must not be wide. The values descend. `u` has the shape of `a`, or is square.
bool decompose_singular(const Matrix& a, double* values, const Matrix& u, const Matrix& v, DType needed,
                        const Team& team, Memory memory);

/// Brings the largest of these elements near 1, by a power of 2. Returns what they were divided by, or NaN if one of
/// them is not finite.
double normalize(double* x, int64_t count);

}  // namespace symgrad::detail::spectral
