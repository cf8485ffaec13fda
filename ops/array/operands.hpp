// Checks and conversions for functions that are built from other ops, whose errors should name the function.
#pragma once

#include <optional>
#include <string_view>

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// `a` and `b` as values of `graph`. C++ numbers take the other's dtype, or else `for_numbers`.
Outputs operands_alike(const Graph& graph, const Input& a, const Input& b, std::optional<DType> for_numbers = {});
/// The same, in their own graph.
Outputs operands_alike(const Input& a, const Input& b);

/// An Input from a `std::optional`, with the line of the current call. Its own line is in the standard library, which
/// errors must not name. C++ numbers take that dtype.
Input from_option(const Input& option, DType for_numbers);

/// `axis` of `x`, counted from the start.
int checked_axis(std::string_view function, const Output& x, int axis);

/// An integer operand as int64, which is a constant of no graph if it was given as one. `what` names it in errors.
Input as_int64(std::string_view what, const Input& integers, int highest_rank);

/// As `as_int64`, for numbers that may not be negative. Those of a graph are checked by the run.
Input as_counts(std::string_view what, const Input& counts, int highest_rank);

}  // namespace symgrad::detail
