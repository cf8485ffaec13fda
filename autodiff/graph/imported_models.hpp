#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "node_data.hpp"

namespace symgrad::detail {

/// What a graph keeps about the ONNX models that were imported into it, beyond their nodes.
struct ImportedModels {
  /// For each import, the id of its first node and that after its last.
  std::vector<std::pair<int, int>> node_ranges;
  /// What the files declare as their outputs, in order.
  std::vector<Value> outputs;
  /// The constants and variables that are initializers of a file.
  std::unordered_set<const NodeData*> initializers;
  /// For a placeholder, what its file calls each extent, such as "batch". Empty for an extent without a name.
  std::unordered_map<const NodeData*, std::vector<std::string>> extent_names;
  /// Values inside a formula that the import replaced by one op, and constants whose elements it copied. They can be
  /// fetched, but the rest of the model no longer reads them, so they cannot be fed. For each, whether gradients no
  /// longer reach it either.
  std::unordered_map<const NodeData*, bool> bypassed;
};

/// Each throws InvalidArgument if an import has made that use of `value` impossible.
void require_feedable(const GraphData& graph, Value value);
void require_gradient_path(const GraphData& graph, Value value);

}  // namespace symgrad::detail
