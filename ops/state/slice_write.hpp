#pragma once

#include "../../autodiff/graph/output.hpp"

namespace symgrad::detail {

/// As `assign_rows`, with the first `depth` axes of the variable counted as one. It is for plans, where `variable` may
/// also be the result of an earlier write.
Output assign_slices(const Output& variable, int depth, const Output& numbers, const Output& slices);

}  // namespace symgrad::detail
