#pragma once

#include <unordered_map>

#include "rewriter.hpp"

namespace symgrad::detail {

/// Replaces sets of nodes by one node each, which holds them as its body.
class NodeJoiner {
 public:
  /// Constants of up to that many elements are copied into the bodies.
  NodeJoiner(Rewriter& rewriter, const OpDef& op, std::int64_t most_constant_elements);

  /// `nodes` are in order, and `results` are those of their outputs that others read.
  void join(std::span<NodeData* const> nodes, std::span<const Value> results, Attrs attrs = {});

  /// If set, the inputs for which this holds come last, and the attr "row_inputs" counts them.
  std::function<bool(const NodeData&, int input)> takes_rows;

 private:
  struct Copy {
    NodeData* node = nullptr;
    int body = 0;
  };
  /// The values from outside that a body reads in one way.
  struct Boundary {
    std::unordered_map<Value, Value, ValueHash> inner;
    std::vector<Value> inputs, arguments;
  };

  Value operand_for(const NodeData& node, int input);

  Rewriter& rewriter_;
  const OpDef& op_;
  std::int64_t most_constant_elements_;
  std::vector<Copy> copies_;  // For each value, its producer in the last body that has held it.
  int bodies_ = 0;
  std::shared_ptr<GraphData> graph_;
  Boundary shapes_, data_, rows_;
};

}  // namespace symgrad::detail
