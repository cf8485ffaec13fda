#include "op_def.hpp"

#include <algorithm>

#include "add_node.hpp"
#include "core_ops.hpp"
#include "scratch_list.hpp"

namespace symgrad {
namespace {

using detail::Handles;

using Operands = std::span<const Input* const>;

// The dtype of the C++ numbers at `index`: that of an operand with the same type variable, or else the widest that
// such numbers ask for.
DType dtype_for_numbers(const OpDef& op, Operands inputs, int index) {
  const int count = static_cast<int>(inputs.size());
  const Signature::Argument& argument = op.signature.input_at(index, count);
  DType widest = inputs[index]->dtype();
  for (int i = 0; i < count && !argument.variable.empty() && !argument.is_list; ++i) {
    if (op.signature.input_at(i, count).variable != argument.variable) continue;
    const DType dtype = inputs[i]->dtype();
    if (inputs[i]->has_dtype()) return dtype;
    if (is_float(dtype) || (dtype == DType::int64 && !is_float(widest))) widest = dtype;
  }
  return argument.allows(widest) ? widest : argument.dtypes()[0];
}

// The operand as a value of `graph`, to which a constant is added.
detail::Value value_in(detail::GraphData& graph, const OpDef& op, Operands inputs, int index) {
  const Input& input = *inputs[index];
  if (const Output* value = input.value()) {
    detail::set_current_location(input.location());
    detail::require_in_graph(*value, graph);
    return Handles::value(*value);
  }
  const auto dtype = input.has_dtype() ? std::nullopt : std::optional(dtype_for_numbers(op, inputs, index));
  detail::set_current_location(input.location());
  return detail::add_constant(graph, input.constant(dtype));
}

detail::NodeData& create_for(detail::GraphData& graph, const OpDef& op, Operands inputs, Attrs&& attrs,
                             std::string_view name) {
  const int count = static_cast<int>(inputs.size());
  if (!op.signature.repeats(count)) detail::fail("{} cannot take {} inputs", op.name, count);
  const detail::ScratchList<detail::Value> values(count);
  for (int i = 0; i < count; ++i) values[i] = value_in(graph, op, inputs, i);
  return detail::create_node(graph, op, values, std::move(attrs), name);
}

}  // namespace

int RowContext::inputs() const { return node_data().input_count(); }

const Extents& RowContext::shape(int input) const { return node_data().inputs[input].type().shape; }

const Extents& RowContext::output_shape(int output) const { return node_data().outputs[output].shape; }

const std::vector<Extent>& RowContext::ints(int input) const { return node_data().inputs[input].type().values; }

bool RowContext::split_unless_broadcast(int input) {
  if (output_shape().empty()) return false;
  if (shape(input).size() < output_shape().size() || shape(input)[0] == 1) return true;
  split(input);
  return shape(input)[0] == output_shape()[0] || !shape(input)[0].may_be_one();
}

Outputs apply_op(const OpDef& op, const Inputs& inputs, Attrs attrs, std::string_view name) {
  return apply_op(inputs.graph(), op, inputs, std::move(attrs), name);
}

Outputs apply_op(const Graph& graph, const OpDef& op, const Inputs& inputs, Attrs attrs, std::string_view name) {
  for (const Input& input : inputs) detail::set_current_location(input.location());
  const detail::ScratchList<const Input*> operands(inputs.size());
  for (int i = 0; i < inputs.size(); ++i) operands[i] = &inputs[i];
  detail::GraphData& data = Handles::graph(graph);
  return Handles::wrap(data, detail::observed_outputs(data, create_for(data, op, operands, std::move(attrs), name)));
}

Output detail::apply_for_value(const OpDef& op, std::span<const Input* const> inputs) {
  for (const Input* input : inputs) set_current_location(input->location());
  const auto in_graph = std::ranges::find_if(inputs, &Input::value);
  if (in_graph == inputs.end()) refuse_only_constants();
  GraphData& graph = Handles::graph(*(*in_graph)->value());
  NodeData& node = create_for(graph, op, inputs, {}, {});
  return Handles::wrap(graph, graph.observer ? observed_outputs(graph, node)[0] : Value{&node});
}

}  // namespace symgrad
