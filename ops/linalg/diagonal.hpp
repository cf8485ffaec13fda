// Diagonals of the matrices in the last two axes.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Takes the main diagonal or, with an `offset`, the one that far above it. A negative offset goes below.
Output diagonal(Input x, int offset = 0);

/// The sum of the main diagonal.
Output trace(Input x);

/// Square matrices that have the last axis of `x` as their diagonal, and zeros elsewhere.
Output diagonal_matrix(Input x);

/// The identity matrix of that order.
Output eye(const Graph& graph, Input order, DType dtype = DType::float32);

/// Swaps the last two axes.
Output matrix_transpose(Input x);

}  // namespace symgrad
