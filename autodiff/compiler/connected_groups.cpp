#include "connected_groups.hpp"

#include <algorithm>
#include <ranges>

#include "disjoint_sets.hpp"

namespace symgrad::detail {

ConnectedGroups::ConnectedGroups(const Program& program, const Rewriter& rewriter,
                                 const std::function<bool(const NodeData&, int input)>& can_join)
    : numbers_(rewriter.numbers()), escapes_(numbers_.count()) {
  const std::size_t count = program.graph->nodes.size();
  std::vector<int> depth(count);
  for (const NodeData* node : rewriter.nodes() | std::views::reverse) {
    for (int i = 0; i < node->input_count(); ++i) {
      int& own = depth[node->inputs[i].node->id];
      own = std::max(own, depth[node->id] + (can_join(*node, i) ? 0 : 1));
    }
  }
  DisjointSets sets(count);
  program.for_each_root([&](Value root) { escapes_[numbers_(root)] = 1; });
  for (const NodeData* node : rewriter.nodes()) {
    for (const Value input : node->inputs) {
      if (depth[input.node->id] == depth[node->id]) {
        sets.join(input.node->id, node->id);
      } else {
        escapes_[numbers_(input)] = 1;
      }
    }
  }
  std::vector<int> group_of(count, -1);
  for (NodeData* node : rewriter.nodes()) {
    int& group = group_of[sets.find(node->id)];
    if (group < 0) group = static_cast<int>(groups_.size());
    (group == std::ssize(groups_) ? groups_.emplace_back() : groups_[group]).push_back(node);
  }
  std::ranges::stable_sort(groups_, std::greater(),
                           [&](const std::vector<NodeData*>& group) { return depth[group[0]->id]; });
}

std::vector<Value> ConnectedGroups::results_of(const std::vector<NodeData*>& group) const {
  std::vector<Value> results;
  for (NodeData* node : group) {
    for (int slot = 0; slot < node->output_count(); ++slot) {
      if (escapes_[numbers_({node, slot})] != 0) results.push_back({node, slot});
    }
  }
  return results;
}

}  // namespace symgrad::detail
