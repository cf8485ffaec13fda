// Writes to variables. A write happens only in a run that needs it, as a target or through its output, which is the
// new value. The writes of a run to one variable apply in the order in which they were built.
#pragma once

#include <string_view>
#include <vector>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Gives an uninitialized variable zeros, whose pages cost nothing until they are written. Running it on a variable
/// that has a value is an InvalidArgument. `use_locking` is accepted as in TensorFlow, and changes nothing.
[[nodiscard]] Output zero_initializer(const Variable& ref, bool use_locking = true,
                                      std::string_view name = "zero_initializer", Location = Location::here());

/// Replaces the variable's value by one of its shape.
[[nodiscard]] Output assign(const Variable& variable, Input value);
///@{
/// Adds to the variable, or subtracts from it. `value` must have its shape, or be a scalar.
[[nodiscard]] Output assign_add(const Variable& variable, Input value);
[[nodiscard]] Output assign_sub(const Variable& variable, Input value);
///@}

/// Makes one operation that runs all of these, of which there must be at least one.
[[nodiscard]] Operation group(const std::vector<Operation>& operations, std::string_view name = "group",
                              Location = Location::here());

/// The variable as `operation` leaves it; say, to clip weights after a step. Using it runs all of `operation`.
Output value_after(const Variable& variable, const Operation& operation, Location = Location::here());

/// Returns `value`, and runs these operations whenever it or a gradient through it is needed; say, for a layer that
/// also updates its moving averages.
Output with_effects(Input value, const std::vector<Operation>& operations);

}  // namespace symgrad
