#pragma once

#include "node_data.hpp"

namespace symgrad::detail {

/// True if an extent of an output depends on the elements of an input, which only a run can tell.
bool has_extents_from_data(const NodeData& node);

}  // namespace symgrad::detail
