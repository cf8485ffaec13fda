#pragma once

#include "team.hpp"

namespace symgrad::detail::spectral {

/// The workspace, in doubles, that `pseudo_invert` needs for a matrix of that shape.
int64_t pseudo_inverse_memory(int64_t rows, int64_t columns);

/// Makes `result` the transpose of the pseudo-inverse of `a`, and overwrites `a`, which must not be empty or have more
/// columns than rows. Singular values of at most `tolerance` times the largest count as 0, unless `a` has full rank by
/// that test once its columns are scaled to unit norm. Returns the rank, or -1 if `a` has an inf or a NaN.
int64_t pseudo_invert(const Matrix& a, const Matrix& result, double tolerance, const Team& team, Memory memory);

}  // namespace symgrad::detail::spectral
