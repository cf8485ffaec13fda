#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace symgrad::detail::onnx_import {

using OnnxNodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using NameSet = std::unordered_set<std::string_view>;

/// A node without a name is called after its first output.
const std::string& name_of(const onnx::NodeProto& node);
/// `node "conv1" (Conv)`.
std::string describe_node(const onnx::NodeProto& node);

NameSet initializer_names(const onnx::GraphProto& graph);
/// Its inputs, its initializers and the outputs of its nodes.
NameSet names_defined_in(const onnx::GraphProto& graph);

/// Its inputs, and the outer values that its graphs use.
std::vector<std::string_view> names_read_by(const onnx::NodeProto& node);

/// The part of a graph that some values depend on.
struct NeededPart {
  /// In topological order, and otherwise in the order of the file.
  std::vector<const onnx::NodeProto*> nodes;
  /// The values that they read, here or in their graphs, and the wanted ones.
  NameSet names;
};

/// Finds the nodes that the `wanted` values depend on, stopping at values for which `is_given` holds. Throws DataLoss
/// for a cycle, or for a value that is defined twice.
NeededPart find_needed(const OnnxNodes& nodes, const std::vector<std::string_view>& wanted,
                       const std::function<bool(std::string_view)>& is_given);

}  // namespace symgrad::detail::onnx_import
