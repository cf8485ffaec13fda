#pragma once

#include "team.hpp"

namespace symgrad::detail::spectral {

/// The elements of memory that `pseudo_invert` takes for a matrix of that shape.
int64_t pseudo_inverse_memory(int64_t rows, int64_t columns);

/// Makes `result` the transpose of the pseudo-inverse of `a`, which is neither wide nor empty, and is overwritten.
/// Singular values of at most `tolerance` times the largest count as 0, unless `a` has none such when its columns are
/// scaled to one length. Returns the rank, or -1 if `a` has an inf or a NaN.
int64_t pseudo_invert(const Matrix& a, const Matrix& result, double tolerance, const Team& team, Memory memory);

}  // namespace symgrad::detail::spectral
