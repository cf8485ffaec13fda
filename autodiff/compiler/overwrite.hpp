#pragma once

#include "program.hpp"

namespace symgrad::detail {

/// True for a node whose output is its first input with a few elements changed.
bool may_overwrite(const NodeData& node);

/// Lets such nodes take over the memory of that input, where all its other readers can run first. Those become the
/// node's controls. The input must be a computed value or a loop's carry. No other pass may follow, since it would
/// drop the controls.
Program overwrite(const Program& program);

}  // namespace symgrad::detail
