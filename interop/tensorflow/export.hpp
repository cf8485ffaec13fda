#pragma once

#include <string>
#include <vector>

#include "../../autodiff/io/messages/graph_def.hpp"
#include "../export_options.hpp"

namespace symgrad {

/// The graph as TensorFlow 2.19 loads and runs it. Ops that TensorFlow lacks are written as their expansions, and it is
/// an InvalidArgument if one has none. Variables that are not frozen come with their initializers.
/// A `custom_gradient` is written as its value, without its rule; see `lost_gradient_rules`.
GraphDef to_graph_def(const Graph& graph, const ExportOptions& options = {}, Location = Location::here());

/// The names of the nodes that stand for a `custom_gradient`, or a `tf.custom_gradient`, of which a file holds only the
/// value. A gradient that is built from the file does not follow their rules. One in a function is "function/node".
std::vector<std::string> lost_gradient_rules(const GraphDef& graph_def);

}  // namespace symgrad
