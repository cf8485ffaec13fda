#include "last_write.hpp"

#include <unordered_set>

namespace symgrad::detail {

Value last_write(std::vector<NodeData*> nodes, const NodeData& variable) {
  Value found;
  std::unordered_set<const NodeData*> seen;
  while (!nodes.empty()) {
    NodeData& node = *nodes.back();
    nodes.pop_back();
    if (node.id <= (found.node != nullptr ? found.node->id : variable.id) || !seen.insert(&node).second) continue;
    for (int i = 0; i < node.written_variables(); ++i) {
      if (node.inputs[i].node == &variable) found = {&node, i};
    }
    for (const Value input : node.inputs) nodes.push_back(input.node);
    nodes.insert(nodes.end(), node.controls.begin(), node.controls.end());
  }
  return found;
}

}  // namespace symgrad::detail
