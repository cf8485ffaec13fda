#include "request.hpp"

#include <algorithm>

#include "../../../autodiff/graph/imported_models.hpp"
#include "../../../ops/control/scan_builder.hpp"
#include "../../pinned.hpp"
#include "../export.hpp"
#include "model_file.hpp"

namespace symgrad {
namespace detail::onnx_export {
namespace {

bool is_imported(const GraphData& graph, const NodeData& node) {
  const auto holds = [&](std::pair<int, int> range) { return node.id >= range.first && node.id < range.second; };
  return graph.imported && std::ranges::any_of(graph.imported->node_ranges, holds);
}

// Without the outputs of a loop that only the engine reads.
Outputs visible_outputs(const Node& node) {
  Outputs outputs = node.outputs();
  if (&node.op() == &scan_op()) outputs.resize(outputs.size() - node.attr<int>("residuals"));
  if (&node.op() == &while_op()) return {outputs.begin() + 1, outputs.end() - 1};
  return outputs;
}

// For each node, whether it writes a variable from a gradient, or reads the result of such a write.
std::vector<bool> find_training(const GraphData& graph) {
  std::vector<bool> has_gradient;
  std::vector<bool> trains;
  for (const NodeData& node : graph.nodes) {
    const auto follows = [&](const std::vector<bool>& marks) {
      return std::ranges::any_of(node.inputs, [&](Value input) { return marks[input.node->id]; });
    };
    has_gradient.push_back(node.is_in_gradient || follows(has_gradient));
    trains.push_back((node.written_variables() > 0 && has_gradient.back()) || follows(trains));
  }
  return trains;
}

}  // namespace

std::string name_in_file(const Output& value) { return value.slot() == 0 ? value.node().name() : value.name(); }

Outputs default_outputs(const Graph& graph) {
  GraphData& data = Handles::graph(graph);
  const std::vector<bool> trains = find_training(data);
  const bool is_trained = std::ranges::count(trains, true) > 0;
  // A loss stays an output when it is differentiated, unless it only serves to train an imported model.
  const bool hides_losses = is_trained && data.imported;
  std::vector<bool> is_read(data.nodes.size());
  for (const VariableData& variable : data.variables) is_read[variable.initial.node->id] = true;
  for (const NodeData& node : data.nodes) {
    if (hides_losses && node.seeds != nullptr) is_read[node.seeds->id] = true;
    for (const Value input : node.inputs) {
      if (!node.is_in_gradient || input.node->is_in_gradient || hides_losses) is_read[input.node->id] = true;
    }
  }
  Outputs outputs = data.imported ? Handles::wrap(data, data.imported->outputs) : Outputs();
  for (NodeData& node : data.nodes) {
    if (is_read[node.id] || node.is_sealed || node.inputs.empty() || is_imported(data, node)) continue;
    if (node.written_variables() > 0 || trains[node.id]) continue;
    for (const Output& output : visible_outputs(Handles::wrap(data, node))) {
      // Unread gradient nodes are no outputs if they hold shapes, or if the graph has them only for training.
      const bool is_extent =
          !type_of(output).values.empty() || (is_index(output.dtype()) && output.shape() == Shape{0});
      const bool is_leftover = node.is_in_gradient && node.has_automatic_name && (is_trained || is_extent);
      if (!is_leftover) outputs.push_back(output);
    }
  }
  return outputs;
}

void write_model(const std::filesystem::path& path, const Graph& graph, const Request& request) {
  if (request.freeze && !(request.freeze->graph() == graph)) {
    fail("ExportOptions::freeze is a Session of another graph");
  }
  if (request.outputs.empty()) fail("an ONNX model needs an output; list the values in ExportOptions::outputs");
  write_model_file(path, lower_model(graph, request), request.most_bytes);
}

}  // namespace detail::onnx_export

void export_onnx(const std::filesystem::path& path, const Graph& graph, const ExportOptions& options,
                 Location location) {
  using namespace detail::onnx_export;
  detail::set_current_location(location);
  detail::GraphData& data = detail::Handles::graph(graph);
  Request request = {.freeze = options.freeze, .pinned = options.pinned};
  Outputs outputs = options.outputs.empty() ? default_outputs(graph) : Outputs();
  for (const Node& node : options.outputs) {
    detail::require_in_graph(node, data);
    std::ranges::copy(visible_outputs(node), std::back_inserter(outputs));
  }
  for (const Output& output : outputs) request.outputs.push_back({name_in_file(output), output});
  for (detail::NodeData& node : data.nodes) {
    // An imported model keeps its inputs, also those that it ignores.
    if (!options.outputs.empty() || !detail::is_placeholder(node) || node.is_sealed) continue;
    if (is_imported(data, node)) request.kept.push_back(detail::Handles::wrap(data, detail::Value{&node}));
  }
  write_model(path, graph, request);
}

}  // namespace symgrad
