#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../../autodiff/graph/graph.hpp"
#include "../../autodiff/io/messages/graph_def.hpp"
#include "../../autodiff/runtime/session.hpp"

namespace symgrad {

/// What `to_graph_def` writes.
struct ExportOptions {
  /// Only these nodes, or the nodes of these values, with what they need. By default, everything.
  std::vector<Node> outputs = {};
  /// Variables are written as constants, with their values in this Session. It is an error if one is also written to.
  std::optional<Session> freeze = {};
  /// Placeholders that are written as constants, such as a `training` flag. With `freeze`, a write that these values
  /// turn off, such as that of batch norm's averages, is left out.
  std::vector<Feed> pinned = {};
};

/// The graph as TensorFlow 2.19 loads and runs it. Ops that TensorFlow lacks are written as their expansions, and it is
/// an InvalidArgument if one has none. Variables that are not frozen come with their initializers.
/// A `custom_gradient` is written as its value, without its rule; see `lost_gradient_rules`.
GraphDef to_graph_def(const Graph& graph, const ExportOptions& options = {}, Location = Location::here());

/// The names of the nodes that stand for a `custom_gradient`, or a `tf.custom_gradient`, of which a file holds only the
/// value. A gradient that is built from the file does not follow their rules. One in a function is "function/node".
std::vector<std::string> lost_gradient_rules(const GraphDef& graph_def);

}  // namespace symgrad
