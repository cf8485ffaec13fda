// What no rule can batch runs in a Scan over the `count` rows.
#pragma once

#include "../../autodiff/graph/body.hpp"
#include "rows.hpp"

namespace symgrad::detail {

/// The extents of the results must not depend on the values of a row.
RowList row_by_row(const Output& count, const OfOneRow& function, const RowList& arguments);

/// Here they may. A run fails unless they are the same in all rows.
RowList row_by_row(const Output& count, const Body& body, const RowList& arguments);

}  // namespace symgrad::detail
