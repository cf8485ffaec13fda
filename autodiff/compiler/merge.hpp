#pragma once

#include <optional>
#include <span>
#include <vector>

#include "../graph/hash_index.hpp"
#include "program.hpp"

namespace symgrad::detail {

/// Finds pure nodes with equal ops, inputs and attrs, so that each is computed once.
///
/// Random ops take part: separately built ones differ in their stream attr, and their clones should merge.
class Merger {
 public:
  /// Makes room for about that many nodes.
  explicit Merger(std::size_t expected_nodes);

  /// The outputs that were remembered for a node like `node` on these inputs, if any. They last until the next
  /// `remember`.
  std::optional<std::span<const Value>> find(const NodeData& node, std::span<const Value> inputs) const;
  /// Prefetches what `find` will read for that node.
  void prefetch(const NodeData& node, std::span<const Value> inputs) const;
  ///@{
  /// Notes that `node`, which must stay in its graph, stands for itself or has been replaced by `outputs`.
  void remember(NodeData& node);
  void remember(const NodeData& node, std::span<const Value> outputs);
  ///@}

 private:
  struct Known {
    const NodeData* node;
    std::size_t first_output;
  };

  void add(const NodeData& node);

  HashIndex index_;  // Of `known_`.
  std::vector<Known> known_;
  std::vector<Value> outputs_;
};

}  // namespace symgrad::detail
