#include "differentiate.hpp"

#include <optional>
#include <set>

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/io/context.hpp"
#include "../../gradients/gradients.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/imported/imported.hpp"
#include "extend.hpp"
#include "import.hpp"

namespace symgrad::detail {
namespace {

// The gradients of `xs`, grouped by node and in the same output slots. Slots that were not asked for hold zeros.
std::map<std::string, Outputs> gradients_by_node(const Output& y, const Outputs& xs, const FileGradients& request) {
  Graph graph = y.graph();
  std::optional<Graph::NameScope> outer;
  if (request.scope != FileGradients().scope) outer.emplace(graph.scope(request.scope));
  GradientOptions options;
  if (!request.seed.empty()) options.seed = graph.output(request.seed);
  const std::vector<Gradient> found = gradients(y, xs, options);

  const Graph::NameScope inner = graph.scope("gradients/dense");
  std::map<std::string, Outputs> by_node;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    Outputs& slots = by_node[request.scope + '/' + request.wrt[i].substr(0, request.wrt[i].find(':'))];
    while (std::ssize(slots) <= xs[i].slot()) slots.push_back(zeros_like(xs[i].node().outputs()[slots.size()]));
    slots[xs[i].slot()] = found[i].dense();
  }
  return by_node;
}

// A graph with unsupported ops, such as those that decode sound, is imported from the fed values on.
Graph import_needed(const GraphDef& file, const FileGradients& request) {
  Graph graph;
  ImportOptions options = {.into = graph, .shapes = request.shapes, .outputs = request.wrt};
  options.outputs.push_back(request.of);
  if (!request.seed.empty()) options.outputs.push_back(request.seed);
  try {
    return import_graph_def(file, options);
  } catch (const NotFound&) {
    for (const GraphDef::NodeDef& node : file.nodes()) {
      const auto fed = request.fed.find(node.name);
      if (fed == request.fed.end() || node.op.starts_with("Placeholder")) continue;
      options.inputs[node.name] = graph.placeholder(node.name, fed->second, request.shapes.at(node.name));
    }
    return import_graph_def(file, options);
  }
}

}  // namespace

GraphDef differentiate(const GraphDef& file, const FileGradients& request) {
  const Graph graph = import_needed(file, request);
  GraphData& data = Handles::graph(graph);
  const auto imported_nodes = static_cast<int>(data.nodes.size());
  std::set<std::string> taken;
  for (const GraphDef::NodeDef& node : file.nodes()) taken.insert(node.name);

  Outputs xs;
  for (const std::string& name : request.wrt) xs.push_back(graph.output(name));
  std::vector<Node> results;
  for (const auto& [name, slots] : gradients_by_node(graph.output(request.of), xs, request)) {
    if (taken.contains(name)) fail("the graph already has a node {}; choose another scope", quote(name));
    if (!is_exportable_name(name)) fail("TensorFlow would refuse the name {}", quote(name));
    // Renames any helper node that happens to have this name.
    if (NodeData* holder = data.names.find(name)) give_name(data, *holder, name);
    results.emplace_back(apply_op(slots.size() == 1 ? identity_op() : identity_n_op(), slots, {}, name)[0]);
  }
  return extend_graph_def(file, imported_nodes, results);
}

}  // namespace symgrad::detail
