#pragma once

#include "../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// Copies `node` into `scratch`, where an exporter can expand it without adding to the user's graph. Each input of the
/// copy is a node of its own: the same constant, or an argument of the same type.
NodeData& copy_on_stand_ins(GraphData& scratch, const NodeData& node);

}  // namespace symgrad::detail
