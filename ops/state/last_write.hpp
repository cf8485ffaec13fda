#pragma once

#include <vector>

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// The output of the last write to `variable` among `nodes` and all that they need. Its node is null if there is none.
Value last_write(std::vector<NodeData*> nodes, const NodeData& variable);

}  // namespace symgrad::detail
