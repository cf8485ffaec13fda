#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "../../autodiff/io/context.hpp"
#include "../../autodiff/io/messages/graph_proto.hpp"
#include "draw.hpp"

namespace symgrad {
namespace {

constexpr int most_nested_boxes = 32;
constexpr std::string_view forward_colour = "#dbe9f6";
constexpr std::string_view gradient_colour = "#fdd9b5";

using ScopePath = std::vector<std::string_view>;

// Splits a name at its slashes. Scopes nested too deeply to draw stay in the last part.
ScopePath split_scopes(std::string_view name) {
  ScopePath path;
  for (std::size_t slash = 0;
       std::ssize(path) < most_nested_boxes && (slash = name.find('/')) != std::string_view::npos;) {
    path.push_back(name.substr(0, slash));
    name.remove_prefix(slash + 1);
  }
  path.push_back(name);
  return path;
}

// The scopes that symgrad and TensorFlow put gradients in. A graph file records nothing else about them.
bool is_gradient_scope(std::string_view scope) {
  return scope == "gradients" || scope.starts_with("gradients_") || scope == "gradient_tape" ||
         scope.ends_with("_grad");
}

// Escapes text for a quoted DOT string, in which Graphviz interprets backslashes and HTML entities.
std::string dot_text(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string escaped;
  for (const char letter : text.size() > longest ? detail::quote(text) : detail::printable(text)) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return escaped;
}

/// One node of the picture: a node of the graph, or a collapsed scope.
struct Figure {
  int id;
  std::string caption = {};
  int nodes = 0;
  bool is_scope = false;
  bool is_gradient = false;
};

class Picture {
 public:
  /// `captions` has the lines under each node's name, escaped.
  Picture(const std::vector<GraphDef::NodeDef>& nodes, const std::vector<std::string>& captions,
          const DrawOptions& options)
      : nodes_(nodes), depth_(options.depth) {
    for (std::string_view scope : options.collapse) {
      if (scope.ends_with('/')) scope.remove_suffix(1);
      collapsed_[scope] = false;
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) add(nodes[i].name, captions[i]);
    for (const auto& [scope, is_used] : collapsed_) {
      if (!is_used) throw NotFound(fmt::format("the graph has no scope {} to collapse", detail::quote(scope)));
    }
  }

  std::string dot() const {
    return fmt::format(R"(digraph {{
graph [fontname="Helvetica", fontsize=11, style=rounded, color="#999999", labeljust=l, ranksep=0.3];
node [fontname="Helvetica", fontsize=10, shape=box, style="rounded,filled", color="#666666", height=0.3];
edge [color="#555555", arrowsize=0.7];
{}{}}}
)",
                       boxes(), edges());
  }

 private:
  void add(std::string_view name, const std::string& caption) {
    ScopePath path = split_scopes(name);
    const std::size_t parts = path.size();
    for (std::size_t level = 0; level + 1 < parts; ++level) {
      const auto listed = collapsed_.find({name.begin(), path[level].end()});
      if (listed != collapsed_.end()) listed->second = true;
    }
    const auto is_collapsed = [&](std::size_t level) {
      return std::cmp_equal(level, depth_) || collapsed_.contains({name.begin(), path[level].end()});
    };
    std::size_t level = 0;
    while (level + 1 < parts && !is_collapsed(level)) ++level;
    path.resize(level + 1);
    // A node that has the name of a collapsed scope, as a variable has, goes into it.
    Figure& figure = figures_.try_emplace(path, Figure{static_cast<int>(figures_.size())}).first->second;
    ++figure.nodes;
    figure.is_scope = figure.is_scope || path.size() < parts;
    figure.is_gradient = std::any_of(path.begin(), path.end() - (figure.is_scope ? 0 : 1), is_gradient_scope);
    figure.caption = figure.is_scope ? fmt::format("{} node{}", figure.nodes, figure.nodes > 1 ? "s" : "") : caption;
    figure_of_[name] = &figure;
  }

  // The figures are sorted by path, so those of a scope are together.
  std::string boxes() const {
    std::string text;
    ScopePath open;
    for (const auto& [path, figure] : figures_) {
      const auto shared = std::mismatch(open.begin(), open.end(), path.begin(), path.end() - 1).first - open.begin();
      for (; std::ssize(open) > shared; open.pop_back()) text += "}\n";
      for (; open.size() + 1 < path.size(); open.push_back(path[open.size()])) {
        text += fmt::format("subgraph cluster_{}_{} {{\nlabel=\"{}\";\n", figure.id, open.size(),
                            dot_text(path[open.size()]));
      }
      text += fmt::format("n{} [label=\"{}\\n{}\", fillcolor=\"{}\"{}];\n", figure.id, dot_text(path.back()),
                          figure.caption, figure.is_gradient ? gradient_colour : forward_colour,
                          figure.is_scope ? ", shape=box3d, style=filled" : "");
    }
    for (; !open.empty(); open.pop_back()) text += "}\n";
    return text;
  }

  std::string edges() const {
    std::string text;
    std::set<std::tuple<int, int, bool>> drawn;
    for (const GraphDef::NodeDef& node : nodes_) {
      const int to = figure_of_.at(node.name)->id;
      for (std::string_view input : node.input) {
        const bool is_control = input.starts_with('^');
        input.remove_prefix(is_control ? 1 : 0);
        const auto producer = figure_of_.find(figure_of_.contains(input) ? input : input.substr(0, input.rfind(':')));
        if (producer == figure_of_.end()) {
          throw DataLoss(
              fmt::format("node {}: its input {} is not in the graph", detail::quote(node.name), detail::quote(input)));
        }
        const int from = producer->second->id;
        if (from == to || !drawn.emplace(from, to, is_control).second) continue;
        text += fmt::format("n{} -> n{}{};\n", from, to, is_control ? " [style=dashed]" : "");
      }
    }
    return text;
  }

  const std::vector<GraphDef::NodeDef>& nodes_;
  int depth_;
  std::map<std::string_view, bool> collapsed_;  // True once a node has been found in it.
  std::map<ScopePath, Figure> figures_;
  std::unordered_map<std::string_view, const Figure*> figure_of_;
};

}  // namespace

std::string to_dot(const Graph& graph, const DrawOptions& options) {
  std::vector<GraphDef::NodeDef> nodes;
  std::vector<std::string> captions;
  // The counter behind the random ops is none of the user's nodes.
  const auto is_hidden = [](const Node& node) { return node.name().starts_with("symgrad/run_counter"); };
  for (const Node& node : graph.nodes()) {
    if (is_hidden(node)) continue;
    std::vector<std::string>& inputs = nodes.emplace_back(GraphDef::NodeDef{node.name(), node.op_type(), {}}).input;
    for (const Output& input : node.inputs()) {
      if (!is_hidden(input)) inputs.push_back(input.name());
    }
    for (const Node& control : node.control_inputs()) inputs.push_back('^' + control.name());
    const Outputs outputs = node.outputs();
    captions.push_back(dot_text(node.op_type()) + (outputs.empty() ? "" : ' ' + to_string(outputs[0].shape())));
  }
  return Picture(nodes, captions, options).dot();
}

std::string to_dot(const GraphDef& graph, const DrawOptions& options) {
  const std::vector<GraphDef::NodeDef> nodes = graph.nodes();
  std::vector<std::string> captions;
  for (const GraphDef::NodeDef& node : nodes) captions.push_back(dot_text(node.op));
  const auto make = [&] { return Picture(nodes, captions, options).dot(); };
  return detail::source_of(graph).empty() ? make() : detail::with_context(detail::source_of(graph), make);
}

}  // namespace symgrad
