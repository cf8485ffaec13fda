// Scatters that join their updates with what is there.
#pragma once

#include "along_axis.hpp"

namespace symgrad::detail {

/// `scatter_update`, with any reduction.
Output scatter_reduce(const Output& x, const Output& indices, const Output& updates, ScatterReduction reduction);

/// The int64 indices with `limits` added to the negative ones. One that is too negative stays, for the error.
Output counted_from_start(const Output& indices, const Output& limits);

/// `put_along_axis` without broadcasting: `values` has the shape of `indices`, which covers the first elements of each
/// other axis of `x`. `axis` counts from the start.
Output put_elements(const Output& x, const Output& indices, const Output& values, int axis, ScatterReduction reduction);

}  // namespace symgrad::detail
