// Pictures of graphs. A scope is a box, and the scopes that gradients are put in have their own colour.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "../../autodiff/graph/graph.hpp"
#include "../../autodiff/io/messages/graph_def.hpp"

namespace symgrad {

/// How much of a graph is shown.
struct DrawOptions {
  /// Each of these scopes, such as "encoder/layer_1", is drawn as one node. It is an error if no node is in it.
  std::vector<std::string> collapse = {};
  /// Every scope that lies inside this many others is collapsed too; 0 collapses all. By default there is no limit.
  int depth = -1;
};

/// Returns the graph in Graphviz's DOT language, with the shapes of its values. A loop or a branch is one node.
std::string to_dot(const Graph& graph, const DrawOptions& options = {});
/// Returns a GraphDef in the DOT language, without shapes.
std::string to_dot(const GraphDef& graph, const DrawOptions& options = {});

/// Writes DOT to a .dot or .gv file, or has Graphviz's `dot` make an .svg, .png or .pdf of it.
/// The file appears whole or not at all. Throws NotFound if `dot` is needed but is not on the PATH.
void draw(const Graph& graph, const std::filesystem::path& path, const DrawOptions& options = {});
/// Draws a GraphDef in the same way, without shapes.
void draw(const GraphDef& graph, const std::filesystem::path& path, const DrawOptions& options = {});

}  // namespace symgrad
