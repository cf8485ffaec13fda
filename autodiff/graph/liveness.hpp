// Which nodes of a graph are needed for some of its values.
#pragma once

#include <algorithm>
#include <span>

#include "look_ahead.hpp"
#include "scratch_list.hpp"

namespace symgrad::detail {

/// A set of needed nodes, which one backward sweep completes. Shape rules may use it, since it borrows its memory.
class NeededNodes {
 public:
  /// An empty set, which can hold the nodes that `graph` has now, from the id `first` on.
  explicit NeededNodes(GraphData& graph, int first = 0)
      : graph_(graph), first_(first), marks_(graph.nodes.size() - first) {
    std::ranges::fill(marks_, 0);
  }

  void add(const NodeData& node) { marks_[node.id - first_] = 1; }
  bool contains(const NodeData& node) const { return marks_[node.id - first_] != 0; }

  /// Calls `visit(node)` for each node of the set, readers first. It may add earlier nodes, which are visited too.
  template <class Visit>
  void sweep(const Visit& visit) {
    for (auto i = marks_.end() - marks_.begin() - 1; i >= 0; --i) {
      if (marks_[i] == 0) continue;
      NodeData& node = graph_.nodes[first_ + i];
      prefetch_beyond(graph_, node, -1);
      visit(node);
    }
  }

  /// Adds all that the nodes of the set read, directly or not.
  void add_inputs() {
    sweep([&](const NodeData& node) {
      for (const Value input : node.inputs) add(*input.node);
    });
  }

 private:
  GraphData& graph_;
  int first_;
  ScratchList<char> marks_;
};

/// The nodes of a user's graph that a run of `roots` needs, through inputs that are not fed and through controls.
NeededNodes needed_by_run(GraphData& graph, std::span<const NodeData* const> roots, std::span<const Value> feeds);

}  // namespace symgrad::detail
