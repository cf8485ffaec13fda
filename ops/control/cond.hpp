#pragma once

#include <functional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Gives the results of `then` if the bool scalar `predicate` holds, and those of `otherwise` if not. A run computes
/// only the branch that it takes. It can be differentiated to any order.
///
/// Each function is called once, to build its branch. It may use outer values and read variables, but not write them.
/// The two must give values of the same dtypes and ranks, whose extents agree where both are known.
Outputs cond(Input predicate, const std::function<Outputs()>& then, const std::function<Outputs()>& otherwise);

}  // namespace symgrad
