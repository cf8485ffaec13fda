// Constant propagation from the placeholders in `ExportOptions::pinned`.
#pragma once

#include <unordered_map>
#include <vector>

#include "../autodiff/graph/node_data.hpp"
#include "../autodiff/runtime/session.hpp"

namespace symgrad::detail {

using PinnedValues = std::unordered_map<const NodeData*, Tensor>;

/// For some nodes, the inputs that their outputs equal.
using ForwardedInputs = std::unordered_map<const NodeData*, std::vector<int>>;

/// Validates `ExportOptions::pinned`, and returns its values by node.
PinnedValues pinned_values(const GraphData& graph, const std::vector<Feed>& feeds);

/// Finds the Selects whose condition is pinned, and the writes that the pinned values turn into no-ops.
ForwardedInputs find_forwarded_inputs(GraphData& graph, const PinnedValues& pinned);

/// Throws InvalidArgument for a write that a frozen graph would need, with the flag that may turn it off.
[[noreturn]] void refuse_frozen_write(const NodeData& write, const PinnedValues& pinned);

/// True for a Placeholder or a PlaceholderWithDefault.
bool is_placeholder(const NodeData& node);

}  // namespace symgrad::detail
