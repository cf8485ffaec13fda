// Scatters that combine their updates with the existing elements.
#pragma once

#include "along_axis.hpp"

namespace symgrad::detail {

/// `scatter_update`, with any reduction.
Output scatter_reduce(const Output& x, const Output& indices, const Output& updates, ScatterReduction reduction);

/// The indices as int64, with `limits` added to the negative ones. One below `-limits` is kept, so that the error shows
/// it.
Output counted_from_start(const Output& indices, const Output& limits);

/// `put_along_axis` without broadcasting: `values` has the shape of `indices`, which covers the first elements of each
/// other axis of `x`. `axis` counts from the start.
Output put_elements(const Output& x, const Output& indices, const Output& values, int axis, ScatterReduction reduction);

}  // namespace symgrad::detail
