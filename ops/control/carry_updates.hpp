// A large carry in which each step changes a few slices is never stacked. The loop stacks the indices and the
// overwritten slices, and its gradient recovers each earlier value of the carry by writing those back.
#pragma once

#include "../../autodiff/graph/body.hpp"

namespace symgrad::detail {

/// The `scatter_update` nodes that make the next value of a carry from its last, the latest first. Empty if anything
/// else changes the carry, or if it is cheap to stack.
std::vector<NodeData*> updates_of_carry(const Body& step, int carry);

/// Adds to the step a node that reads what `update` is about to overwrite.
Value add_overwritten(const Body& step, const NodeData& update);
/// The step's result that `add_overwritten` made for `update`, if there is one.
std::optional<Value> find_overwritten(const Body& step, const NodeData& update);

}  // namespace symgrad::detail
