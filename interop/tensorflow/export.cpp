#include "export.hpp"

#include "../../autodiff/io/messages/graph_proto.hpp"
#include "../pinned.hpp"
#include "dataflow/roles.hpp"
#include "exporter.hpp"
#include "extend.hpp"

namespace symgrad {
namespace detail {
namespace {

// From version 22 on, an empty shape means a scalar. 38 is the newest version that TensorFlow 1.14 knows.
constexpr int producer_version = 38;

std::vector<NodeData*> nodes_in(const GraphData& graph, const std::vector<Node>& nodes) {
  std::vector<NodeData*> data;
  for (const Node& node : nodes) {
    require_in_graph(node, graph);
    data.push_back(&Handles::node(node));
  }
  return data;
}

// The run counter and its first value have no meaning in TensorFlow.
std::vector<NodeData*> all_but_run_counter(const Graph& graph) {
  const GraphData& data = Handles::graph(graph);
  std::vector<NodeData*> nodes = nodes_in(data, graph.nodes());
  if (data.run_counter == nullptr) return nodes;
  std::erase(nodes, data.run_counter);
  std::erase(nodes, data.variables[data.run_counter->variable].initial.node);
  return nodes;
}

}  // namespace

GraphDef extend_graph_def(const GraphDef& base, int imported_nodes, const std::vector<Node>& nodes) {
  if (nodes.empty()) return base;
  const GraphData& graph = Handles::graph(nodes[0]);
  proto::GraphDef file = proto_of(base);
  Exporter exporter(file);
  const NodeIndex index(proto_of(base).node(), current_location());
  const std::vector<bool> is_changed = dataflow::find_changed_nodes(index);
  for (int place = 0; place < index.size(); ++place) {
    const proto::NodeDef& def = index[place];
    NodeData* found = graph.names.find(def.name());
    if (found == nullptr || found->id >= imported_nodes || is_changed[place]) continue;
    NodeData& node = *found;
    if (node.name != def.name()) continue;  // Another name of a variable.
    exporter.adopt(node);
    if (def.op() != "VarHandleOp") continue;
    const std::string read = exporter.claim(def.name() + "/Read");
    exporter.bind({&node}, {add_read(exporter, read, def.name(), node.outputs[0].dtype).name(), def.name()});
  }
  exporter.write(graph, nodes_in(graph, nodes));
  return make_graph_def(std::move(file));
}

}  // namespace detail

GraphDef to_graph_def(const Graph& graph, const ExportOptions& options, Location location) {
  detail::set_current_location(location);
  detail::GraphData& data = detail::Handles::graph(graph);
  proto::GraphDef file;
  file.mutable_versions()->set_producer(detail::producer_version);
  detail::Exporter exporter(file);
  const detail::PinnedValues pinned = detail::pinned_values(data, options.pinned);
  exporter.pin(pinned);
  if (options.freeze) {
    if (!(options.freeze->graph() == graph)) detail::fail("ExportOptions::freeze is a Session of another graph");
    exporter.freeze([&](const Variable& variable) { return options.freeze->read(variable); });
    exporter.forward(detail::find_forwarded_inputs(data, pinned));
  }
  exporter.write(
      data, options.outputs.empty() ? detail::all_but_run_counter(graph) : detail::nodes_in(data, options.outputs));
  if (!exporter.initializers().empty()) {
    proto::NodeDef& all = exporter.add(exporter.claim("init"), "NoOp", {});
    for (const std::string& assignment : exporter.initializers()) all.add_input(detail::as_control(assignment));
  }
  return detail::make_graph_def(std::move(file));
}

}  // namespace symgrad
