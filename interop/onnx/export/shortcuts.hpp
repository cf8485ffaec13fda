// Rewrites that look at the makers of a node's inputs, and so come before its lowering.
#pragma once

#include "../../../autodiff/graph/node_data.hpp"

namespace symgrad::detail::onnx_export {

/// True for a Transpose, a Reshape or a BroadcastTo.
bool is_lasting_view(const NodeData& node);

/// Simpler outputs to use instead, if there are any.
std::optional<Outputs> shortcut(const Node& node);

/// The same op before the transposes of its inputs, and a transpose after it, which may then meet another and cancel.
/// That is how channels-last networks come to run channels-first from end to end.
std::optional<Outputs> sink_transposes(const Node& node);

}  // namespace symgrad::detail::onnx_export
