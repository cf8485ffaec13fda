// The ops that hold what the compiler has joined into one kernel.
#pragma once

#include "../graph/body.hpp"

namespace symgrad::detail {

/// A region: maps over one space, with the views, pieces and reductions around them. Its first `shape_inputs` inputs
/// are read only by shape rules, and its reductions are its last outputs.
const OpDef& fused_op();

/// Ops on small values of static shapes, which run as straight-line code.
const OpDef& straight_op();

/// A body on small, independent rows, vectorised with one row in each lane.
const OpDef& lanes_op();

}  // namespace symgrad::detail
