#pragma once

#include "program.hpp"

namespace symgrad::detail {

/// Joins connected nodes whose rows are small and independent, as `vmap` makes them, into `Lanes` nodes. Such a node is
/// the straight-line code of one row, run with a row in each lane, so its slices, stacks and short sums cost nothing.
/// It may also add up short values over all rows. Where a few regions would do as well, the nodes stay as they are.
Program into_lanes(const Program& program);

/// False if the pass would leave the node alone.
bool may_run_in_lanes(const NodeData& node);

}  // namespace symgrad::detail
