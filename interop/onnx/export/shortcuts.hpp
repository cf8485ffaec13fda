// Peephole rewrites that look at the producers of a node's inputs. They run before the node is lowered.
#pragma once

#include "../../../autodiff/graph/node_data.hpp"

namespace symgrad::detail::onnx_export {

/// True for a Transpose, a Reshape or a BroadcastTo. These are not lowered, so that later nodes can cancel them.
bool is_kept_view(const NodeData& node);

/// Simpler outputs to use instead, if there are any.
std::optional<Outputs> shortcut(const Node& node);

/// Moves transposes from a node's inputs to its output, where they may cancel with the next one. That makes a
/// channels-last network channels-first from end to end.
std::optional<Outputs> sink_transposes(const Node& node);

}  // namespace symgrad::detail::onnx_export
