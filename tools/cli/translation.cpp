#include "translation.hpp"

#include <fmt/format.h>

#include <set>
#include <symgrad/autodiff/graph/add_node.hpp>
#include <symgrad/autodiff/graph/core_ops.hpp>
#include <symgrad/autodiff/io/checkpoint/checkpoint.hpp>
#include <symgrad/autodiff/io/context.hpp>
#include <symgrad/autodiff/io/tensors/shards.hpp>
#include <symgrad/interop/onnx/import.hpp>
#include <symgrad/interop/tensorflow/export.hpp>
#include <symgrad/interop/tensorflow/import.hpp>

#include "feeds.hpp"

namespace symgrad::cli {
namespace {

// Returns a node with the output's name, since a GraphDef names a value after its node.
Node node_called(const NamedOutput& output) {
  if (output.name == detail::onnx_export::name_in_file(output.value)) return output.value;
  detail::GraphData& graph = detail::Handles::graph(output.value);
  detail::NodeData* holder = graph.names.find(output.name);
  if (holder != nullptr) detail::give_name(graph, *holder, output.name);  // Renames it with a suffix.
  return apply_op(detail::identity_op(), {output.value}, {}, output.name)[0];
}

}  // namespace

SourceModel::SourceModel(const std::string& path, std::string checkpoint)
    : path(path), checkpoint(std::move(checkpoint)) {
  if (!detail::is_onnx_path(path)) {
    graph_def = read_graph_def(path);
    return;
  }
  detail::OnnxInterface declared = detail::onnx_interface(path);
  inputs = std::move(declared.inputs);
  outputs = std::move(declared.outputs);
}

Graph SourceModel::import(ImportOptions options) const {
  if (graph_def) return import_graph_def(*graph_def, options);
  if (checkpoint.empty()) return import_onnx(path, options);
  std::set<std::string> stored;
  for (const auto& shard : detail::open_shards(checkpoint, {})) {
    for (const detail::StoredTensor& entry : shard->entries()) stored.insert(entry.name);
  }
  options.thaw = [&](const std::string& name) { return stored.contains(name); };
  Graph graph = import_onnx(path, options);
  if (graph.trainable_variables().empty())
    throw NotFound(fmt::format("{}: it has none of the float initializers that are needed of {}", checkpoint, path));
  return graph;
}

Graph SourceModel::import_with_inputs(ImportOptions options) const {
  if (!options.outputs.empty()) options.outputs.insert(options.outputs.end(), inputs.begin(), inputs.end());
  return import(std::move(options));
}

std::map<std::string, Tensor> SourceModel::feeds(const std::vector<std::string>& arguments) const {
  return read_feeds(arguments, graph_def.has_value());
}

std::map<std::string, Shape> SourceModel::shapes_of_feeds(const std::vector<std::string>& arguments,
                                                          bool with_extents) const {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, tensor] : feeds(arguments)) {
    shapes[name] = with_extents ? tensor.shape() : Shape(std::vector<std::int64_t>(tensor.shape().rank(), any));
  }
  return shapes;
}

void write_translation(const std::string& path, const Graph& graph, const std::vector<NamedOutput>& outputs,
                       Outputs kept, const std::string& checkpoint) {
  std::optional<Session> freeze;
  if (!checkpoint.empty()) restore_checkpoint(freeze.emplace(graph), checkpoint, {.allow_unused = true});
  for (const Node& node : graph.nodes()) {
    if (&node.op() == &detail::placeholder_op() && !detail::Handles::node(node).is_sealed) {
      kept.push_back(node.outputs()[0]);
    }
  }
  if (detail::is_onnx_path(path)) return detail::onnx_export::write_model(path, graph, {outputs, kept, freeze});
  std::vector<Node> nodes(kept.begin(), kept.end());
  for (const NamedOutput& output : outputs) nodes.push_back(node_called(output));
  write_graph_def(path, to_graph_def(graph, {.outputs = nodes, .freeze = freeze}));
}

void warn_of_lost_rules(const SourceModel& source) {
  const std::vector<std::string> lost = lost_gradient_rules(source.graph_def.value_or(GraphDef()));
  if (lost.empty()) return;
  fmt::print(stderr, "warning: {}: the file lacks the custom gradient of {}{}; gradients follow the ops of its value\n",
             source.path, detail::quote(lost[0]), lost.size() > 1 ? fmt::format(" and {} more", lost.size() - 1) : "");
}

}  // namespace symgrad::cli
