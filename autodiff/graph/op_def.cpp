#include "op_def.hpp"

#include <algorithm>

#include "add_node.hpp"

namespace symgrad {
namespace {

using detail::Handles;

// The dtype of the C++ numbers at `index`: that of an operand with the same type variable, or else the widest that
// such numbers ask for.
DType dtype_for_numbers(const OpDef& op, const Inputs& inputs, int index) {
  const Signature::Argument& argument = op.signature.input_at(index, inputs.size());
  DType widest = inputs[index].dtype();
  for (int i = 0; i < inputs.size() && !argument.variable.empty() && !argument.is_list; ++i) {
    if (op.signature.input_at(i, inputs.size()).variable != argument.variable) continue;
    const DType dtype = inputs[i].dtype();
    if (inputs[i].has_dtype()) return dtype;
    if (is_float(dtype) || (dtype == DType::int64 && !is_float(widest))) widest = dtype;
  }
  return argument.allows(widest) ? widest : argument.dtypes()[0];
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
  if (!op.signature.repeats(inputs.size())) detail::fail("{} cannot take {} inputs", op.name, inputs.size());
  detail::GraphData& data = Handles::graph(graph);
  detail::NodeSpec spec = {.op = &op, .attrs = std::move(attrs), .name = name};
  spec.inputs.reserve(inputs.size());
  for (int i = 0; i < inputs.size(); ++i) {
    const auto dtype = inputs[i].has_dtype() ? std::nullopt : std::optional(dtype_for_numbers(op, inputs, i));
    spec.inputs.push_back(Handles::value(inputs[i].output_in(graph, dtype)));
  }
  return Handles::wrap(data, detail::add_node(data, std::move(spec)));
}

}  // namespace symgrad
