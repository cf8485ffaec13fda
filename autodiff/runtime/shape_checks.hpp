#pragma once

#include <span>
#include <vector>

#include "../compiler/prune.hpp"
#include "argument.hpp"

namespace symgrad::detail {

/// The shape rules that a run must pass although their nodes are not computed: those of which it needs only the shapes,
/// and those that it differentiates. A plan drops such nodes, so feeds that do not fit them would give numbers.
class ShapeChecks {
 public:
  explicit ShapeChecks(const Request& request);

  /// Throws what the first node that fails would.
  void run(std::span<const FedValue> fed) const;

 private:
  /// Values are numbered: the feeds, and then the outputs of each step.
  struct Step {
    const NodeData* node;
    std::vector<int> inputs;  // Negative for one whose type is as the graph has it.
    bool keeps_equalities;    // Its gradient assumes that extents with equal symbols are not broadcast.
  };

  std::vector<Value> feeds_;
  std::vector<Step> steps_;
  int values_ = 0;
};

}  // namespace symgrad::detail
