#include "graph.hpp"

#include <bit>
#include <charconv>
#include <utility>

#include "add_node.hpp"
#include "core_ops.hpp"

namespace symgrad {
namespace {

using detail::Handles;

void require_unused(detail::GraphData& graph, std::string_view name) {
  const std::string wanted = graph.prefix + std::string(name);
  if (detail::unused_name(graph, name) == wanted) return;
  const detail::NodeData& holder = *graph.names.find(wanted);
  detail::fail("the name \"{}\" is taken by {}", wanted, detail::located(holder.location, holder.op->name));
}

}  // namespace

Graph::Graph(GraphOptions options) : data_(std::make_shared<detail::GraphData>()) { data_->seed = options.seed; }

Output Graph::placeholder(std::string_view name, DType dtype, const Shape& shape, Location location) {
  detail::set_current_location(location);
  require_unused(*data_, name);
  return apply_op(*this, detail::placeholder_op(), {}, {{"dtype", dtype}, {"shape", shape}}, name)[0];
}

Variable Graph::variable(std::string_view name, DType dtype, const Shape& shape, const Initializer& initializer,
                         VariableOptions options, Location location) {
  detail::set_current_location(location);
  location = detail::current_location();
  require_unused(*data_, name);
  if (!shape.is_known()) detail::fail("variable \"{}\" needs known extents, not {}", name, to_string(shape));
  if (!initializer) detail::fail("variable \"{}\" has no initializer", name);
  const Output initial = [&] {
    const NameScope inside = scope(std::string(name) + "/Initializer");
    // A variable that is made while a loop's body is built still has one first value, not one for each step.
    struct Outside {
      std::vector<detail::Value>& indices;
      std::vector<detail::Value> saved = std::exchange(indices, {});
      ~Outside() { indices = std::move(saved); }
    } const outside{data_->loop_indices};
    return initializer(*this, shape, dtype);
  }();
  detail::set_current_location(location);
  detail::require_in_graph(initial, *data_);
  if (initial.dtype() != dtype || initial.shape() != shape) {
    detail::fail("variable \"{}\" is {}, but its initializer gives {}", name, detail::describe(dtype, shape),
                 detail::describe(initial.dtype(), initial.shape()));
  }
  require_unused(*data_, name);
  data_->variables.reserve(std::bit_ceil(data_->variables.size() + 1));  // So that no node lacks its record.
  const Output value = apply_op(*this, detail::variable_op(), {}, {{"dtype", dtype}, {"shape", shape}}, name)[0];
  detail::NodeData& node = *Handles::value(value).node;
  node.variable = static_cast<int>(data_->variables.size());
  data_->variables.push_back({&node, Handles::value(initial), options.trainable && is_float(dtype)});
  return Handles::wrap_variable(*data_, node);
}

Variable Graph::variable(std::string_view name, const Tensor& initial, VariableOptions options, Location location) {
  const auto initializer = [&](Graph& graph, const Shape&, DType) { return graph.constant(initial); };
  return variable(name, initial.dtype(), initial.shape(), initializer, options, location);
}

Output Graph::constant(const Tensor& value, Location location) {
  detail::set_current_location(location);
  return Handles::wrap(*data_, detail::add_constant(*data_, value));
}

void Graph::require_equal_rows(std::size_t first_length, std::size_t length, Location location) {
  detail::set_current_location(location);
  if (length != first_length) detail::fail("the rows of a constant differ in length ({} and {})", first_length, length);
}

Node Graph::node(std::string_view name, Location location) const {
  detail::set_current_location(location);
  detail::NodeData* found = data_->names.find(name);
  if (found == nullptr) detail::fail<NotFound>("the graph has no node \"{}\"", name);
  return Handles::wrap(*data_, *found);
}

Variable Graph::variable(std::string_view name, Location location) const {
  detail::set_current_location(location);
  detail::NodeData* found = data_->names.find(name);
  if (found == nullptr || found->variable < 0) detail::fail<NotFound>("the graph has no variable \"{}\"", name);
  return Handles::wrap_variable(*data_, *found);
}

Output Graph::output(std::string_view name, Location location) const {
  // A name from an ONNX file may hold colons of its own.
  const std::size_t colon = data_->names.find(name) != nullptr ? std::string_view::npos : name.rfind(':');
  const Node producer = node(name.substr(0, colon), location);
  int slot = 0;
  if (colon != std::string_view::npos) {
    const auto [end, error] = std::from_chars(name.begin() + colon + 1, name.end(), slot);
    if (error != std::errc() || end != name.end()) slot = -1;
  }
  detail::NodeData& data = Handles::node(producer);
  if (slot < 0 || slot >= data.output_count()) {
    detail::fail<NotFound>("there is no \"{}\": {} has {} outputs", name, detail::describe(data), data.output_count());
  }
  return Handles::wrap(*data_, detail::Value{&data, slot});
}

std::vector<Node> Graph::nodes() const {
  std::vector<Node> nodes;
  for (detail::NodeData& node : data_->nodes) {
    if (!node.is_sealed) nodes.push_back(Handles::wrap(*data_, node));
  }
  return nodes;
}

std::vector<Variable> Graph::variables() const {
  std::vector<Variable> variables;
  for (const detail::VariableData& variable : data_->variables) {
    if (variable.node != data_->run_counter) variables.push_back(Handles::wrap_variable(*data_, *variable.node));
  }
  return variables;
}

std::vector<Variable> Graph::trainable_variables() const {
  std::vector<Variable> trainable = variables();
  std::erase_if(trainable, [](const Variable& variable) { return !variable.trainable(); });
  return trainable;
}

Graph::NameScope::NameScope(std::shared_ptr<detail::GraphData> graph, std::string prefix)
    : graph_(std::move(graph)), outer_prefix_(std::exchange(graph_->prefix, std::move(prefix))) {}

Graph::NameScope::~NameScope() {
  if (graph_ != nullptr) graph_->prefix = std::move(outer_prefix_);
}

Graph::NameScope Graph::scope(std::string_view name) {
  detail::unused_name(*data_, name);
  return {data_.share(), data_->prefix + std::string(name) + "/"};
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes()) text += to_string(node) + "\n";
  return text;
}

}  // namespace symgrad
