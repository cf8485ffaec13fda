#pragma once

#include "program.hpp"

namespace symgrad::detail {

/// True for a node that can be part of straight-line code.
bool is_straight(const NodeData& node);

/// Joins connected nodes whose values are small, and of static shapes, into Straight nodes.
Program straighten(const Program& program);

}  // namespace symgrad::detail
