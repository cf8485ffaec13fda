#include "liveness.hpp"

#include <unordered_set>

namespace symgrad::detail {

NeededNodes needed_by_run(GraphData& graph, std::span<const NodeData* const> roots, std::span<const Value> feeds) {
  const std::unordered_set<Value, ValueHash> fed(feeds.begin(), feeds.end());
  NeededNodes needed(graph);
  for (const NodeData* root : roots) needed.add(*root);
  needed.sweep([&](const NodeData& node) {
    for (const Value input : node.inputs) {
      if (!fed.contains(input)) needed.add(*input.node);
    }
    for (const NodeData* control : node.controls) needed.add(*control);
  });
  return needed;
}

}  // namespace symgrad::detail
