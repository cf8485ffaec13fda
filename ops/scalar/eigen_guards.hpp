// A few of Eigen's member functions branch only to guard against a degenerate operand, and offer no hook to replace
// them. For those that are listed, the comparison itself decides the branch.
#pragma once

#include <string_view>

#include "real.hpp"

namespace symgrad::detail {

/// Returns `condition`, which is `x comparison y`. If that comparison is one of the listed guards, it instead returns a
/// constant that picks Eigen's branch, and may change the variable `x` so that this branch is always right.
Condition decide_guard(std::string_view comparison, const ComparedOperand& x, const ComparedOperand& y,
                       const Condition& condition);

}  // namespace symgrad::detail
