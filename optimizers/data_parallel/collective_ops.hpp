// Ops that all ranks run together. Ranks may compile different plans, so each op takes the result of the one before
// it as `after`, which fixes their order.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// The sum over the ranks of a float vector whose extent is known.
Output all_sum(const Output& x, const Output& after);

/// Concatenates the first `counts[r]` rows of each rank r. `counts` is an int64 vector.
Output all_gather(const Output& rows, const Output& counts, const Output& after);

}  // namespace symgrad::detail
