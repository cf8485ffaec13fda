#pragma once

#include <map>
#include <unordered_set>

#include "../../../autodiff/graph/body.hpp"

namespace symgrad::detail::onnx_export {

using ValueSet = std::unordered_set<Value, ValueHash>;

/// What some results of a lowered body need. A loop or a branch needs only what its own needed outputs do, which
/// leaves out the many stacks that a Scan offers to gradients.
struct Needs {
  /// Nothing is needed to make the `given` values.
  Needs(const Body& body, std::vector<Value> results, const ValueSet& given = {});

  /// False for an output that the node is written without.
  bool has_output(NodeData& node, int slot) const;

  const Body* body;
  std::vector<Value> results;
  std::vector<NodeData*> nodes;  // Makers first, without arguments.
  ValueSet read;
  std::multimap<int, Needs> bodies;  // By the id of their node.
};

/// How many of its first inputs a node has in the file.
int written_inputs(NodeData& node);

}  // namespace symgrad::detail::onnx_export
