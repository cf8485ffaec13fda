#pragma once

#include <string>
#include <vector>

#include "../../autodiff/io/messages/graph_def.hpp"
#include "../export_options.hpp"

namespace symgrad {

/// Converts the graph to a GraphDef that TensorFlow 2.19 runs. Ops that TensorFlow lacks are written as their
/// expansions; one that has none is an InvalidArgument. Variables that are not frozen come with their initializers. A
/// `custom_gradient` is written as its value, without its rule; see `lost_gradient_rules`.
GraphDef to_graph_def(const Graph& graph, const ExportOptions& options = {}, Location = Location::here());

/// Lists the nodes of a `custom_gradient` or a `tf.custom_gradient`, whose rule a file does not store. A gradient that
/// is built from the file ignores those rules. A node in a function is named "function/node".
std::vector<std::string> lost_gradient_rules(const GraphDef& graph_def);

}  // namespace symgrad
