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

/// The shape rule for an output with the shape of the square matrices in input 0.
void infer_square(InferContext& c);

/// The shape rule of a linear system, with the matrices in input 0 and the right-hand sides in the last input. The
/// batches broadcast.
void infer_system(InferContext& c);

/// The `Engine` of an op whose operands are all batches of matrices, and whose lowering suits a matrix in each lane.
Engine factorisation_engine(bool (*lower)(LowerContext&));

}  // namespace symgrad::detail
