// Groups the rows and the columns of a pattern so that a few products with the matrix give all its entries. Each entry
// is one element of one product, never a difference of several, so it is as exact as in the dense matrix.
#pragma once

#include "pattern.hpp"

namespace symgrad::detail::sparsity {

/// The rows or the columns that one pass adds up have one colour.
struct Colours {
  std::vector<std::int32_t> of = {};  // -1 for one that is in no pass.
  std::int32_t count = 0;
};

struct Colouring {
  Colours rows, columns;
  /// Where each entry is, if the sums of the rows of each colour are followed by those of the columns.
  std::vector<std::int64_t> places = {};

  std::int64_t passes() const { return std::int64_t{rows.count} + columns.count; }
};

/// Colours the rows, or the columns, or the longest of one kind and all of the other: whichever takes fewest passes.
Colouring colour_both_ways(const Pattern& pattern);

Colouring colour_rows(const Pattern& pattern);

/// For a symmetric matrix. It colours only rows, and reads the columns that are long from their mirror images.
Colouring colour_symmetric(const Pattern& pattern);

}  // namespace symgrad::detail::sparsity
