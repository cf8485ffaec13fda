// What no rule can batch runs in a Scan over the `count` rows.
#pragma once

#include "../../autodiff/graph/body.hpp"
#include "rows.hpp"

namespace symgrad::detail {

/// Applies `function` to one row after another. The extents of its results must not depend on the values of a row.
RowList row_by_row(const Output& count, const FunctionOfRow& function, const RowList& arguments);

/// Applies `body` likewise. Its results' extents may depend on values, but a run fails unless all rows agree.
RowList row_by_row(const Output& count, const Body& body, const RowList& arguments);

}  // namespace symgrad::detail
