#pragma once

#include "program.hpp"

namespace symgrad::detail {

/// True for an assignment to a large variable of its own value with a few elements changed.
bool can_narrow_write(const NodeData& node);

/// Replaces each such assignment, and the op that makes its value, by a write of those elements alone.
Program narrow_writes(const Program& program);

}  // namespace symgrad::detail
