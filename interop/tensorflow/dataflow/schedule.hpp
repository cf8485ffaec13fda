#pragma once

#include "flow_graph.hpp"

namespace symgrad::detail::dataflow {

/// Numbers the nodes in topological order. The Exits of a loop share a number, and so do the Merges that become one If.
/// A node in or after a loop that depends on its own results gets 0.
std::vector<int> schedule(const FlowGraph& flow);

}  // namespace symgrad::detail::dataflow
