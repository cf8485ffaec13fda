#include "output.hpp"

#include "add_node.hpp"
#include "core_ops.hpp"

namespace symgrad {

using detail::Handles;

Node::Node(const Output& producer) : Node(producer.node()) {}

detail::NodeData& Node::data() const {
  graph_.share();  // Without its graph, the node may be gone.
  return *node_;
}

Graph Node::graph() const { return Handles::wrap(*graph_); }

const std::string& Node::name() const { return graph_->has_names ? node_->name : node_->origin->name; }

const std::string& Node::op_type() const { return data().op->name; }

const OpDef& Node::op() const { return *data().op; }

Outputs Node::inputs() const { return Handles::wrap(*graph_, data().inputs); }

Outputs Node::outputs() const {
  Outputs outputs(data().outputs.size());
  for (int slot = 0; slot < node_->output_count(); ++slot) outputs[slot] = Handles::wrap(*graph_, {node_, slot});
  return outputs;
}

std::vector<Node> Node::control_inputs() const {
  std::vector<Node> nodes;
  for (detail::NodeData* control : data().controls) nodes.push_back(Handles::wrap(*graph_, *control));
  return nodes;
}

Location Node::location() const { return data().location; }

Output::Output(const Output&) noexcept = default;
Output& Output::operator=(const Output&) noexcept = default;
Output& Output::operator=(Output&&) noexcept = default;
Output::~Output() = default;

Graph Output::graph() const { return Handles::wrap(Handles::graph(*this)); }

Node Output::node() const { return Handles::wrap(Handles::graph(*this), *Handles::value(*this).node); }

std::string Output::name() const { return fmt::format("{}:{}", node().name(), slot_); }

DType Output::dtype() const { return detail::type_of(*this).dtype; }

Shape Output::shape() const { return to_shape(detail::type_of(*this).shape); }

Output Output::named(std::string_view name) const {
  detail::GraphData& graph = Handles::graph(*this);
  if (!graph.has_names) return *this;
  if (name.empty() || !node_->has_automatic_name || node_->output_count() > 1) {
    detail::unused_name(graph, name);
    return apply_op(detail::identity_op(), {*this}, {}, name)[0];
  }
  if (graph.prefix + std::string(name) != node_->name) detail::give_name(graph, *node_, name);
  node_->has_automatic_name = false;
  return *this;
}

Graph Variable::graph() const { return value_.graph(); }

const std::string& Variable::name() const { return Handles::node(*this).name; }

bool Variable::trainable() const { return Handles::graph(value_).variables[Handles::node(*this).variable].trainable; }

bool Variable::operator==(const Variable& other) const {
  if (Handles::is_empty(value_)) return Handles::is_empty(other.value_);
  return !Handles::is_empty(other.value_) && Handles::value(value_) == Handles::value(other.value_);
}

std::string to_string(const Output& value) {
  if (Handles::is_empty(value)) return "(empty)";
  return fmt::format("{} \"{}\"", detail::describe(value.dtype(), value.shape()), value.name());
}

std::string to_string(const Variable& variable) {
  if (Handles::is_empty(variable)) return "(empty)";
  return fmt::format("{} \"{}\"", detail::describe(variable.dtype(), variable.shape()), variable.name());
}

std::string to_string(const Node& node) {
  std::string operands;
  const auto add = [](std::string& list, const std::string& item) { list += (list.empty() ? "" : ", ") + item; };
  for (const Output& input : node.inputs()) add(operands, input.slot() == 0 ? input.node().name() : input.name());
  for (const Node& control : node.control_inputs()) add(operands, "^" + control.name());
  std::string types;
  for (const Output& output : node.outputs()) {
    add(types, detail::describe(output.dtype(), output.shape()));
    const Tensor* constant = detail::constant_of(output);
    if (constant != nullptr && constant->size() <= max_rank) add(operands, to_string(*constant));
  }
  return fmt::format("{} = {}({}){}{}", node.name(), node.op_type(), operands, types.empty() ? "" : " -> ", types);
}

}  // namespace symgrad

std::size_t std::hash<symgrad::Variable>::operator()(const symgrad::Variable& variable) const {
  using symgrad::detail::Handles;
  return Handles::is_empty(variable) ? 0 : symgrad::detail::ValueHash()(Handles::value(variable));
}
