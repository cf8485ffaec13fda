#pragma once

#include "../../autodiff/graph/output.hpp"

namespace symgrad::detail {

/// A While that has just been built, from the node with the id `first_node` on.
struct BuiltLoop {
  Node node;
  int first_node;
  Output starts;  // Whether it takes any step.
  Outputs initial, last;
};

/// Returns the loop's final carries. Work that was hoisted out of the step must not fail a run that takes no step, as
/// `gather(x, 0)` would in a loop over an empty `x`. If there is such work, the loop moves into a branch together with
/// it.
Outputs guard_hoisted_work(const BuiltLoop& loop);

}  // namespace symgrad::detail
