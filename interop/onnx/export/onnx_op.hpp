// An ONNX node as a node of our graphs, so that lowerings can mix the two kinds. It has no kernel.
#pragma once

#include "../../../autodiff/graph/body.hpp"

namespace symgrad::detail::onnx_export {

inline constexpr int opset = 18;

/// Adds a node of that ONNX op, whose results have these types. An attribute may be an int64, a double, a string or a
/// list of int64.
Outputs onnx_node(std::string_view type, const Outputs& inputs, const std::vector<ValueType>& results,
                  const Attrs& attributes = {});

/// The same, for one result with the type of `like`. The node does not depend on `like`.
Output onnx_like(const Output& like, std::string_view type, const Outputs& inputs, const Attrs& attributes = {});

/// Adds a Loop, or with `otherwise` an If. The bodies have an argument for each input. The first `operands` inputs are
/// ONNX's, and the rest are captures.
Outputs onnx_control(const Outputs& inputs, int operands, const std::vector<ValueType>& results, const Body& body,
                     const Body* otherwise = nullptr);

/// The op type of an ONNX node, or empty for any other node.
std::string_view onnx_type(const NodeData& node);

/// The node's attributes, as a serialized NodeProto.
const std::string& onnx_attributes(const NodeData& node);

/// Turns an ONNX node of one output into one of another type, on these inputs.
void become(GraphData& graph, NodeData& node, std::string_view type, const Attrs& attributes,
            const std::vector<Value>& inputs);
/// The same, with the type and the attributes of `model`.
void become_like(GraphData& graph, NodeData& node, const NodeData& model, const std::vector<Value>& inputs);

}  // namespace symgrad::detail::onnx_export
