// Ops that all ranks run together. Ranks may compile different plans, so each op takes the result of the one before
// it as `after`, which fixes their order.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// The sum over the ranks of a float vector whose extent is known.
Output all_sum(const Output& x, const Output& after);

/// The rows of all ranks, one after the other. `counts`, an int64 vector, has the number of rows of each rank,
/// which may be fewer than it has.
Output all_gather(const Output& rows, const Output& counts, const Output& after);

}  // namespace symgrad::detail
