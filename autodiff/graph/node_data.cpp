#include "node_data.hpp"

#include <algorithm>

namespace symgrad::detail {
namespace {

constexpr std::size_t most_operands_shown = 6;

thread_local Location location_of_call;

std::string made_at(const NodeData& node) {
  if (node.location.file == nullptr || node.location.line == 0) return {};  // An imported node has no line.
  return fmt::format(", made at {}:{}", node.location.file, node.location.line);
}

}  // namespace

void set_current_location(Location location) {
  if (location.file != nullptr) location_of_call = location;
}

Location current_location() { return location_of_call; }

bool NodeData::has_body() const {
  return std::ranges::any_of(attrs, [](const Attr& attr) { return std::holds_alternative<BodyPointer>(attr.value); });
}

bool NodeData::reads_data(int input) const {
  if (input >= 64) return true;
  const std::uint64_t known = dependence.is_dynamic ? 0 : dependence.through_ints & ~dependence.through_data;
  return ((op->shape_only_inputs | known) >> input & 1) == 0;
}

const AttrValue& find_attr(const NodeData& node, std::string_view name) {
  for (const Attrs* attrs : {&node.attrs, &node.op->attrs}) {
    for (const Attr& attr : *attrs) {
      if (attr.name == name) return attr.value;
    }
  }
  throw NotFound(located(node.location, fmt::format("{} has no attr \"{}\"", describe(node), name)));
}

void throw_wrong_attr_type(const NodeData& node, std::string_view name) {
  throw_for_node(node, fmt::format("the attr \"{}\" has another type", name));
}

void Handles::refuse_empty() { fail("an empty Output or Variable was used"); }

Output Handles::wrap(GraphData& graph, Value value) {
  Output output;
  output.graph_ = graph.shared_from_this();
  output.node_ = value.node;
  output.slot_ = value.slot;
  return output;
}

Outputs Handles::wrap(GraphData& graph, std::span<const Value> values) {
  Outputs outputs;
  outputs.reserve(values.size());
  for (const Value value : values) outputs.push_back(wrap(graph, value));
  return outputs;
}

Variable Handles::wrap_variable(GraphData& graph, NodeData& node) {
  Variable variable;
  variable.value_ = wrap(graph, Value{&node});
  return variable;
}

std::vector<Value> values_of(NodeData& node) {
  std::vector<Value> values;
  values.reserve(node.outputs.size());
  for (int slot = 0; slot < node.output_count(); ++slot) values.push_back({&node, slot});
  return values;
}

std::string describe(const NodeData& node) {
  return fmt::format("{} \"{}\"", node.origin->op->name, node.origin->name);
}

void throw_for_node(const NodeData& node, std::string_view cause, std::span<const Operand> operands) {
  std::string text = fmt::format("{}: {}", describe(node), cause);
  for (std::size_t i = 0; i < std::min(operands.size(), most_operands_shown); ++i) {
    const NodeData& producer = *node.inputs[i].node->origin;
    text += fmt::format(
        "\n  {}: {}{}  \"{}\"{}", node.op->signature.input_at(static_cast<int>(i), node.input_count()).name,
        to_string(operands[i].type->dtype), to_string(operands[i].type->shape), producer.name, made_at(producer));
  }
  throw InvalidArgument(located(node.location, text));
}

void require_in_graph(const Node& node, const GraphData& graph) {
  const NodeData& data = Handles::node(node);
  if (&Handles::graph(node) != &graph) fail("{}{}, belongs to another graph", describe(data), made_at(data));
  if (data.is_sealed) fail("{}{}, belongs to a body and cannot be used outside it", describe(data), made_at(data));
}

void require_in_graph(const Output& output, const GraphData& graph) {
  if (&Handles::graph(output) != &graph || Handles::value(output).node->is_sealed)
    require_in_graph(output.node(), graph);
}

}  // namespace symgrad::detail
