// Extents as operands, for building ops from others.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// `dim(x, axis)`, as a number if it is known, for each axis from `first` up to `last` (by default, the end).
std::vector<Input> dims_of(const Output& x, int first = 0, int last = -1);

/// The product of extents from `dims_of`. It is a number if they all are.
Input product_of(const std::vector<Input>& extents);

/// The elements of a vector that a shape rule read with `fixed_ints`, with negative axes counted from `rank`.
std::vector<int> fixed_axes(const Output& vector, int rank);

}  // namespace symgrad::detail
