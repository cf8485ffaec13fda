#pragma once

#include <map>
#include <unordered_set>

#include "../../../autodiff/graph/body.hpp"

namespace symgrad::detail::onnx_export {

using ValueSet = std::unordered_set<Value, ValueHash>;

/// The nodes of a lowered body that some results depend on. Unused outputs of loops and branches are pruned, such as
/// the many stacks that a Scan keeps for gradients.
struct Needs {
  /// The search stops at the `given` values.
  Needs(const Body& body, std::vector<Value> results, const ValueSet& given = {});

  /// False for an output that is pruned from the file.
  bool has_output(NodeData& node, int slot) const;

  const Body* body;
  std::vector<Value> results;
  std::vector<NodeData*> nodes;  // In topological order, without the arguments.
  ValueSet read;
  std::multimap<int, Needs> bodies;  // By the id of their node.
};

/// The number of leading inputs that a node has in the file. The rest are captures, or become attributes.
int written_inputs(NodeData& node);

}  // namespace symgrad::detail::onnx_export
