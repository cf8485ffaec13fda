// Groups the rows and the columns of a pattern so that a few products with the matrix give all its entries. Each entry
// is one element of one product, never a difference of several, so it is as exact as in the dense matrix.
#pragma once

#include "pattern.hpp"

namespace symgrad::detail::sparsity {

/// A colour for each row, or for each column. One pass computes the sum of all that have one colour.
struct Colours {
  std::vector<std::int32_t> of = {};  // -1 for one that is in no pass.
  std::int32_t count = 0;
};

struct Colouring {
  Colours rows, columns;
  /// Each entry's index in the compressed matrix: the results of the row passes, and then those of the column passes.
  std::vector<std::int64_t> places = {};

  std::int64_t passes() const { return std::int64_t{rows.count} + columns.count; }
};

/// Colours the rows, or the columns, or the densest of one kind and all of the other: whichever takes fewest passes.
Colouring colour_both_ways(const Pattern& pattern);

Colouring colour_rows(const Pattern& pattern);

/// Colours only the rows of a symmetric matrix. The entries of its dense columns are read from the matching rows.
Colouring colour_symmetric(const Pattern& pattern);

}  // namespace symgrad::detail::sparsity
