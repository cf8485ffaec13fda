#pragma once

#include <optional>
#include <vector>

#include "../../autodiff/graph/graph.hpp"
#include "../../autodiff/io/formats/graph_def.hpp"
#include "../../autodiff/runtime/session.hpp"

namespace symgrad {

/// What `to_graph_def` writes.
struct ExportOptions {
  /// Only these nodes, or the nodes of these values, with what they need. By default, everything.
  std::vector<Node> outputs = {};
  /// Variables are written as constants, with their values in this Session. It is an error if one is also written to.
  std::optional<Session> freeze = {};
};

/// The graph as TensorFlow 2.19 loads and runs it. Ops that TensorFlow lacks are written as their expansions, and it is
/// an InvalidArgument if one has none. Variables that are not frozen come with their initializers.
/// A `custom_gradient` is written as its value, without its rule.
GraphDef to_graph_def(const Graph& graph, const ExportOptions& options = {}, Location = Location::here());

}  // namespace symgrad
