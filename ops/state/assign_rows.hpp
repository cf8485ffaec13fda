// Sparse writes: they change the named rows of a variable, at a cost that does not depend on its size.
//
// `indices` has any rank. `rows` has that shape followed by the shape of a row, or is a scalar. An index outside the
// variable fails the run. The output is the whole new value, so using it, other than as a target, costs a copy.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Replaces rows. Where an index repeats, its last row wins.
[[nodiscard]] Output assign_rows(const Variable& variable, Input indices, Input rows);
///@{
/// Adds to rows, or subtracts from them, once for each time that they are named.
[[nodiscard]] Output assign_add_rows(const Variable& variable, Input indices, Input rows);
[[nodiscard]] Output assign_sub_rows(const Variable& variable, Input indices, Input rows);
///@}

}  // namespace symgrad
