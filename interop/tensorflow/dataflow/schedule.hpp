#pragma once

#include "flow_graph.hpp"

namespace symgrad::detail::dataflow {

/// A number for each node, which is greater than those of its inputs. The Exits of a loop share one, and so do the
/// Merges that become one If. It is 0 for a node in or after a loop that needs its own results.
std::vector<int> schedule(const FlowGraph& flow);

}  // namespace symgrad::detail::dataflow
