// Implements `keep_zeros = false`. Gradient rules use ops with a zero guard, such as `multiply_no_nan`, which give 0
// for a zero cotangent even if the other operand is inf or NaN. This builds them without the guard.
#pragma once

#include "../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// While it lives, a new node that would test a value made from `gradients` for zero is built without that test, so 0
/// times inf is NaN. A test of any other value is part of what an op means, as in `xlogy`, and stays.
class WithoutZeroGuards {
 public:
  WithoutZeroGuards(GraphData& graph, const Outputs& gradients);
  ~WithoutZeroGuards();
  WithoutZeroGuards(const WithoutZeroGuards&) = delete;
  WithoutZeroGuards& operator=(const WithoutZeroGuards&) = delete;

 private:
  bool is_from_gradients(Value value);
  std::optional<std::vector<Value>> replace(NodeData& node);

  GraphData& graph_;
  NodeObserver outer_;
  int first_node_;
  std::vector<Value> gradients_;
  std::vector<bool> from_gradients_;    // By node, from `first_node_` on; filled as far as needed.
  const OpDef* replaced_op_ = nullptr;  // The op being replaced, which its replacement may use.
};

}  // namespace symgrad::detail
