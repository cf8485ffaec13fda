// `vmap` in a loop over chunks of rows, so that its memory does not grow with their number.
#pragma once

#include "../transforms.hpp"
#include "rows.hpp"

namespace symgrad::detail {

/// Builds the inputs, at least one, for the rows with these indices. `is_all` is true if those are all rows, in order.
using RowSource = std::function<RowList(const Output& numbers, bool is_all)>;

/// The results of `function` for each of `count` rows, stacked. If `draws_per_row`, its random ops differ by row.
Outputs map_in_chunks(const Output& count, const RowSource& source, const FunctionOfRow& function,
                      const TransformOptions& options, bool draws_per_row = false);

}  // namespace symgrad::detail
