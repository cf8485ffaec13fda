#pragma once

#include "rewriter.hpp"

namespace symgrad::detail {

/// Adds a node of `op`, whose body holds copies of `nodes`, and lets its outputs replace `results`. The nodes are in
/// order, and their other inputs have been rewritten. Small constants move into the body.
void join_nodes(Rewriter& rewriter, const OpDef& op, std::span<NodeData* const> nodes, std::span<const Value> results,
                std::int64_t most_constant_elements);

}  // namespace symgrad::detail
