#include "connected_groups.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

#include "disjoint_sets.hpp"

namespace symgrad::detail {
namespace {

// Raises each node's depth to the largest number of unjoinable edges on a path from it to the results.
void deepen_producers(const Rewriter& rewriter, const ConnectedGroups::CanJoin& can_join, std::vector<int>& depth) {
  for (const NodeData* node : rewriter.nodes() | std::views::reverse) {
    for (int i = 0; i < node->input_count(); ++i) {
      int& own = depth[node->inputs[i].node->id];
      own = std::max(own, depth[node->id] + (can_join(*node, i) ? 0 : 1));
    }
  }
}

// The depths if each node moved to the deepest producer that it can join, as far as its other inputs allow. A node that
// joins no producer can be computed as early as its own inputs allow.
std::vector<int> earliest_depths(const Rewriter& rewriter, const ConnectedGroups::CanJoin& can_join,
                                 std::vector<int> depth) {
  std::vector<int> limits(depth.size(), std::numeric_limits<int>::max());
  for (const NodeData* node : rewriter.nodes()) {
    int& limit = limits[node->id];
    int wanted = -1;
    for (int i = 0; i < node->input_count(); ++i) {
      const int producer = node->inputs[i].node->id;
      limit = std::min(limit, limits[producer] - (can_join(*node, i) ? 0 : 1));
      if (can_join(*node, i)) wanted = std::max(wanted, depth[producer]);
    }
    if (wanted >= 0) depth[node->id] = limit = std::min(limit, wanted);
  }
  return depth;
}

}  // namespace

ConnectedGroups::ConnectedGroups(const Program& program, const Rewriter& rewriter, const CanJoin& can_join,
                                 const std::function<bool(const NodeData&)>& is_eager)
    : numbers_(rewriter.numbers()), escapes_(numbers_.count()) {
  const std::size_t count = program.graph->nodes.size();
  std::vector<int> depth(count);
  deepen_producers(rewriter, can_join, depth);
  if (is_eager && std::ranges::any_of(rewriter.nodes(), [&](const NodeData* node) { return is_eager(*node); })) {
    const std::vector<int> earliest = earliest_depths(rewriter, can_join, depth);
    for (const NodeData* node : rewriter.nodes()) {
      if (is_eager(*node)) depth[node->id] = earliest[node->id];
    }
    deepen_producers(rewriter, can_join, depth);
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
