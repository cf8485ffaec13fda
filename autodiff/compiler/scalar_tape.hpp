// A long run of ops on scalars as one node, whose attr is a table of them. A pass then reads 32 bytes for each op, or
// none, where a node has hundreds. The kernel's builder merges and folds what `simplify` would have.
#pragma once

#include <functional>

#include "program.hpp"

namespace symgrad::detail {

class ScalarTape {
 public:
  /// Takes `node` as its next op, unless it is not a map on scalars, may fail, or may have a better form.
  bool try_add(NodeData& node, const std::function<const Tensor*(Value)>& constant_for);

  /// The nodes taken so far, in order.
  const std::vector<NodeData*>& nodes() const { return nodes_; }
  void clear();

  /// Adds a node that computes `results`, which are among `nodes`. `outer` gives the value in `graph` of any other.
  NodeData& add_node(GraphData& graph, std::span<NodeData* const> results, const std::function<Value(Value)>& outer,
                     const std::function<const Tensor*(Value)>& constant_for) const;

 private:
  /// Nodes that do the same to their operands.
  struct Kind {
    const NodeData* sample;
    MapInstruction op;
  };

  int kind_of(const NodeData& node);

  std::vector<Kind> kinds_;
  std::vector<NodeData*> nodes_;
  std::vector<int> kinds_of_nodes_;
};

}  // namespace symgrad::detail
