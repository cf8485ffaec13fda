#include "short_floats.hpp"

#include <algorithm>

#include "../cpu/costs.hpp"
#include "core_ops.hpp"
#include "forms.hpp"

namespace symgrad::detail {

bool widens_inputs(const NodeData& node) {
  return node.op->engine->widens_inputs != 0 && std::ranges::count(node.attrs, widens_attr, &Attr::name) > 0;
}

bool has_float32_twin(const NodeData& node) {
  bool has_short_floats = std::ranges::any_of(node.outputs, is_short_float, &ValueType::dtype);
  for (int i = 0; i < node.input_count() && !has_short_floats; ++i) {
    has_short_floats = is_short_float(node.inputs[i].type().dtype) && node.reads_data(i);
  }
  if (!has_short_floats) return false;
  const bool is_source = node.op == &constant_op() || node.op == &placeholder_op() || node.op == &variable_op();
  return !is_source && node.op != &cast_op() && node.written_variables() == 0 && !node.has_body();
}

bool needs_float32_twin(const NodeData& node) {
  const Engine& engine = *node.op->engine;
  return has_float32_twin(node) && !engine.takes_short_floats && !engine.view && !widens_inputs(node);
}

NodeSpec float32_twin(GraphData& graph, const NodeData& node) {
  NodeSpec twin = {.op = node.op, .attrs = node.attrs};
  twin.controls = node.controls;
  for (const Value input : node.inputs)
    twin.inputs.push_back(add_cast(graph, input, arithmetic_dtype(input.type().dtype)));
  for (Attr& attr : twin.attrs) {
    if (auto* dtype = std::get_if<DType>(&attr.value)) *dtype = arithmetic_dtype(*dtype);
    if (auto* dtypes = std::get_if<std::vector<DType>>(&attr.value)) {
      std::ranges::transform(*dtypes, dtypes->begin(), arithmetic_dtype);
    }
  }
  return twin;
}

std::vector<Value> through_float32(GraphData& graph, const NodeData& node) {
  std::vector<Value> outputs = add_node(graph, float32_twin(graph, node));
  for (int i = 0; i < node.output_count(); ++i) outputs[i] = add_cast(graph, outputs[i], node.outputs[i].dtype);
  return outputs;
}

Outputs expansion_of(const Node& node) {
  const NodeData& data = Handles::node(node);
  if (!needs_float32_twin(data)) return data.op->expand(node);
  GraphData& graph = Handles::graph(node);
  Outputs outputs = data.op->expand(Handles::wrap(graph, create_node(graph, float32_twin(graph, data))));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (Handles::is_empty(outputs[i])) continue;
    outputs[i] = Handles::wrap(graph, add_cast(graph, Handles::value(outputs[i]), data.outputs[i].dtype));
  }
  return outputs;
}

bool is_widening(const NodeData& node) {
  return node.inputs.size() == 1 && is_short_float(node.inputs[0].type().dtype) && node.op == &cast_op() &&
         node.outputs[0].dtype == DType::float32;
}

bool can_widen_input(const NodeData& node, int input) {
  return input < 64 && (node.op->engine->widens_inputs >> input & 1) != 0;
}

bool only_moves_first_input(const NodeData& node) {
  const Engine& engine = *node.op->engine;
  const auto is_float_input = [](Value input) { return is_float(input.type().dtype); };
  return engine.view || (engine.takes_short_floats && !engine.map && node.op->pure &&
                         std::ranges::count_if(node.inputs, is_float_input) == 1);
}

bool is_large_widening(Value value) {
  for (int views = 0; value.node->op->engine->view && views < costs::most_views_of_cast; ++views) {
    value = value.node->inputs[0];
  }
  return is_widening(*value.node) && !has_at_most(value.type(), costs::most_widened_elements);
}

Output before_large_widening(const Output& value) {
  const Value inner = Handles::value(value);
  return is_widening(*inner.node) && is_large_widening(inner) ? value.node().inputs()[0] : value;
}

}  // namespace symgrad::detail
