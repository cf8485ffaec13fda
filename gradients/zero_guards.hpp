// Rules keep a zero gradient zero by multiplying with guarded ops. This takes those guards out again.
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
  std::vector<bool> from_gradients_;    // From the first node on, as far as it has been asked for.
  const OpDef* replaced_op_ = nullptr;  // Its replacement may be built with it.
};

}  // namespace symgrad::detail
