// What the definitions of the factorisations and solves share.
#pragma once

#include "../../autodiff/graph/engine.hpp"

namespace symgrad::detail {

/// The order of the square matrices in input 0.
Extent infer_order(const InferContext& c);

/// The shape `matrices`, with `last` in place of its last two extents.
Extents with_last_axes(const Extents& matrices, const Extents& last);

/// Each of `scalars` as a matrix, so that it broadcasts against its own matrix of a batch.
Output as_1_by_1(const Output& scalars);

/// Output 0 has the square matrices of input 0.
void infer_square(InferContext& c);

/// Output 0 has the solutions for the matrices of input 0 and the right-hand sides of the last. The batches broadcast.
void infer_system(InferContext& c);

/// For an op whose operands are all batches of matrices, and whose lowering suits a matrix in each lane.
Engine factorisation_engine(bool (*lower)(LowerContext&));

}  // namespace symgrad::detail
