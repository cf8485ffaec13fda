#pragma once

#include <vector>

#include "../../autodiff/graph/output.hpp"
#include "../../autodiff/io/messages/graph_def.hpp"

namespace symgrad::detail {

/// True if TensorFlow accepts it as the name of a node.
bool is_exportable_name(std::string_view name);

/// Returns `base` with `nodes` and their new dependencies added. `nodes` keep their names, which `base` must not have.
/// The first `imported_nodes` nodes of their graph must be the result of importing `base`, outside any scope.
GraphDef extend_graph_def(const GraphDef& base, int imported_nodes, const std::vector<Node>& nodes);

}  // namespace symgrad::detail
