// Checks and conversions for functions that are built from other ops, whose errors should name the function.
#pragma once

#include <optional>
#include <string_view>

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// `a` and `b` as values of `graph`. C++ numbers take the other's dtype, or else `for_numbers`.
Outputs operands_alike(const Graph& graph, const Input& a, const Input& b, std::optional<DType> for_numbers = {});
/// `operands_alike` in the graph that one of them belongs to.
Outputs operands_alike(const Input& a, const Input& b);

/// Gives an Input that was held in a `std::optional` the line of the current call. The line that it captured is inside
/// the standard library, which errors must not name. A C++ number takes the dtype `for_numbers`.
Input from_option(const Input& option, DType for_numbers);

/// Checks that `x` has this axis, and returns it as a non-negative number. `function` is for the error.
int checked_axis(std::string_view function, const Output& x, int axis);

/// Converts an integer operand to int64. A constant that belongs to no graph stays one. `what` names it in errors.
Input as_int64(std::string_view what, const Input& integers, int highest_rank);

/// As `as_int64`, for numbers that may not be negative. Those of a graph are checked by the run.
Input as_counts(std::string_view what, const Input& counts, int highest_rank);

}  // namespace symgrad::detail
