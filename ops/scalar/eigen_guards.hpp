// A few of Eigen's member functions branch only to guard against a degenerate operand, and offer no hook to replace
// them. For those that are listed, the comparison itself decides the branch.
#pragma once

#include <string_view>

#include "real.hpp"

namespace symgrad::detail {

/// `condition`, which is `x comparison y`, or else the constant that takes a listed guard's place.
Condition decide_guard(std::string_view comparison, const ComparedOperand& x, const ComparedOperand& y,
                       const Condition& condition);

}  // namespace symgrad::detail
