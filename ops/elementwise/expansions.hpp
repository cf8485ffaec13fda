// Elementwise ops in terms of others. The compiler uses an expansion for the dtypes that have no loop, and the
// exporter for the ops that TensorFlow lacks.
#pragma once

#include "../../autodiff/graph/op_def.hpp"
#include "map_ops.hpp"

namespace symgrad::detail {

/// The ops that have no loop at all. Fusion makes them nearly as fast as if they had.
std::span<const MapOp> expanded_ops();

/// The `expand` of the elementwise op; empty if it has none.
std::function<Outputs(const Node&)> expansion_for(const MapOp& op);

}  // namespace symgrad::detail
