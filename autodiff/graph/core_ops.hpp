// The only ops that the engine knows by name.
#pragma once

#include "node_data.hpp"

namespace symgrad::detail {

const OpDef& placeholder_op();
const OpDef& constant_op();
const OpDef& variable_op();
const OpDef& identity_op();
/// It is defined with the other elementwise ops.
const OpDef& cast_op();

/// The value of a constant node, or null for any other.
inline const Tensor* constant_of(Value value) {
  const NodeData& node = *value.node;
  return node.inputs.empty() && node.op == &constant_op() ? &get_attr<Tensor>(node, "value") : nullptr;
}
const Tensor* constant_of(const Output& output);

/// `value` as a shape rule sees it if it has that type. The elements of a constant are known.
inline Operand operand_of(Value value, const ValueType& type) {
  const Tensor* constant = constant_of(value);
  return {&type, constant != nullptr ? bytes_of(*constant) : nullptr};
}

/// The one element of which `value` is made, if it is a constant of one element or a view of one; otherwise null.
const Tensor* uniform_element(Value value);

/// True if `value` is certainly `number` in every element.
bool is_uniformly(const Output& value, double number);

Value add_constant(GraphData& graph, const Tensor& value);

/// `value` itself if it has that dtype.
Value add_cast(GraphData& graph, Value value, DType dtype);

/// A placeholder with exactly this type, symbols included.
Value add_argument(GraphData& graph, const ValueType& type);

/// The name of `GraphData::run_counter`, in checkpoints too.
inline constexpr std::string_view run_counter_name = "symgrad/run_counter";

/// The int64 scalars from which a random op's values follow: the run counter, then the index of each enclosing loop.
Outputs random_key(const Graph& graph);

}  // namespace symgrad::detail
