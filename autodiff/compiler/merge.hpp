#pragma once

#include <unordered_map>

#include "program.hpp"

namespace symgrad::detail {

/// Finds pure nodes with equal ops, inputs and attrs, so that each is computed once.
///
/// Random ops take part: separately built ones differ in their stream attr, and their clones should merge.
class Merger {
 public:
  /// The outputs that were remembered for a node equal to this one, or null.
  const std::vector<Value>* find(const NodeData& node) const;
  /// `node` must stay in its graph.
  void remember(const NodeData& node, std::vector<Value> outputs);

 private:
  struct Hash {
    std::size_t operator()(const NodeData* node) const;
  };
  struct Equal {
    bool operator()(const NodeData* a, const NodeData* b) const;
  };

  std::unordered_map<const NodeData*, std::vector<Value>, Hash, Equal> known_;
};

}  // namespace symgrad::detail
