// The kernel of a Lanes node. Its body is lowered for one row, as scalars, inside a `lanes` loop over the rows. What
// all rows share stays scalar, and the builder moves that work before the loop.
#pragma once

#include "lowering.hpp"

namespace symgrad::detail {

/// Inlines the node, with all its rows, into the serial kernel that is being built.
bool lower_lanes(LowerContext& c);

/// Runs a kernel of its own on one block of rows after another.
void prepare_lanes(PrepareContext& c);

}  // namespace symgrad::detail
