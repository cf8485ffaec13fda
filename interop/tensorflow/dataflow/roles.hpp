// The ops of TensorFlow 1's control flow.
#pragma once

#include "../node_index.hpp"

namespace symgrad::detail::dataflow {

/// A `loop_merge` is a Merge that a NextIteration feeds. Only a FlowGraph tells it from the others.
enum class Role { other, choice, merge, loop_merge, enter, exit, next_iteration, loop_condition };

/// Each kind of Switch is a `choice`.
Role role_of(const proto::NodeDef& node);

/// For each node, whether it makes or passes on a TensorArray's flow. That is a scalar in the file, and the array here.
std::vector<bool> find_array_carriers(const NodeIndex& index);

/// For each node, whether the imported node of that name may have another value, or run under other conditions.
std::vector<bool> find_changed_nodes(const NodeIndex& index);

}  // namespace symgrad::detail::dataflow
