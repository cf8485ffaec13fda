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

/// Its inputs, and the outer values that its graphs use.
std::vector<std::string_view> names_read_by(const onnx::NodeProto& node);

/// What some values need.
struct NeededPart {
  /// Each comes after those whose outputs it reads, and otherwise they keep the order of the file.
  std::vector<const onnx::NodeProto*> nodes;
  /// The values that they read, here or in their graphs, and the wanted ones.
  NameSet names;
};

/// The nodes that make the `wanted` values, but for those that make a value that `is_given`.
/// Throws DataLoss for a cycle, or for a value that is made twice.
NeededPart find_needed(const OnnxNodes& nodes, const std::vector<std::string_view>& wanted,
                       const std::function<bool(std::string_view)>& is_given);

}  // namespace symgrad::detail::onnx_import
