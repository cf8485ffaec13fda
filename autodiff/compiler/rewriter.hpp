#pragma once

#include <vector>

#include "program.hpp"

namespace symgrad::detail {

/// Builds a new program from the nodes of another that its results, kept values and commits need.
class Rewriter {
 public:
  /// The arguments are copied at once.
  explicit Rewriter(const Program& source);

  /// The nodes to be kept or replaced, producers first.
  const std::vector<NodeData*>& nodes() const { return nodes_; }
  bool is_used(Value value) const { return used_[numbers_(value)]; }
  const ValueNumbers& numbers() const { return numbers_; }
  GraphData& target() const { return *target_.graph; }

  /// What an old value has become.
  Value operator[](Value value) const { return mapped_[numbers_(value)]; }
  std::vector<Value> inputs_of(const NodeData& node) const;
  /// Like `inputs_of`, without an allocation. The list lasts until the next call of this or of `keep`.
  std::span<const Value> borrow_inputs_of(const NodeData& node);

  /// Copies the node, and returns the copy. The target's observer does not see it.
  NodeData& keep(NodeData& node);
  void replace(NodeData& node, const std::vector<Value>& outputs);
  void replace(Value value, Value replacement) { mapped_[numbers_(value)] = replacement; }

  Program finish();

 private:
  const Program& source_;
  ValueNumbers numbers_;
  std::vector<bool> used_;
  std::vector<NodeData*> nodes_;
  std::vector<Value> mapped_;
  std::vector<Value> borrowed_;
  Program target_;
};

}  // namespace symgrad::detail
