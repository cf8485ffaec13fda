// The user's side of `vmap` and the transforms: their inputs, and their function of one row.
#pragma once

#include "../../autodiff/graph/body.hpp"
#include "batching_registry.hpp"
#include "rows.hpp"

namespace symgrad::detail {

/// The inputs of `transform`, checked to have the same number of rows.
RowList rows_of_inputs(const Inputs& xs, std::string_view transform);

/// An argument with the type of one row of `stack`.
Output add_row_argument(BodyBuilder& builder, const Output& stack);

/// A function that has been built for one row, and can be applied to any number of them.
class RowFunction {
 public:
  /// `function` gets values with the types of one row of `rows`. If `draws_per_row`, its random ops differ by row.
  RowFunction(const FunctionOfRow& function, const RowList& rows, bool draws_per_row);

  /// Returns the stacked results for these rows, which may be a chunk. `numbers` has each row's index among all rows.
  Outputs on_rows(const RowList& rows, const Output& numbers, const BatchingRegistry* registry) const;
  /// The arguments of `body`.
  RowList arguments(const RowList& rows, const Output& numbers) const;
  const Body& body() const { return *closure_.body; }

 private:
  Closure closure_;
};

}  // namespace symgrad::detail
