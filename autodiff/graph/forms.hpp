// What passes ask about the form of a node.
#pragma once

#include "../cpu/costs.hpp"
#include "node_data.hpp"

namespace symgrad::detail {

/// True for a node that has the map form and a loop for its dtype.
bool is_map(const NodeData& node);

/// True for a view that keeps all elements in their row-major order.
inline bool is_reshape(const NodeData& node) { return node.op->engine->view && !node.op->strided_inputs; }
/// The value of which this one is a reshape, or else itself.
inline Value before_reshapes(Value value) {
  while (is_reshape(*value.node)) value = value.node->inputs[0];
  return value;
}
/// The value whose memory this view reads, or else the value itself.
inline Value before_views(Value value) {
  while (value.node->op->engine->view) value = value.node->inputs[0];
  return value;
}

/// True for a reshape that does more than add or drop axes of extent 1.
bool is_real_reshape(const NodeData& node);

/// False if the node's kernel cannot throw.
bool may_fail(const NodeData& node);

/// For a reduction of an input of that shape: the strides of its result, with 0 for each axis that it reduces.
Dims strides_of_totals(const NodeData& node, const Shape& shape);

/// True if the value certainly has at most that many elements.
inline bool has_at_most(const ValueType& type, std::int64_t elements) {
  return type.shape.empty() || known_less(product(type.shape), elements + 1);
}

/// True if `part`, which is a block of `whole`, is a small share of it. An unknown extent counts as large.
bool is_much_smaller(const ValueType& part, const ValueType& whole);

}  // namespace symgrad::detail
