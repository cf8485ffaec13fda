#pragma once

#include "../../autodiff/graph/graph.hpp"

namespace symgrad::detail {

/// A set of rows of a table, kept in variables. Time and memory follow the size of the set, not of the table.
struct RowSet {
  /// An int64 vector with room for every row. It starts with the members, ascending.
  Variable rows;
  /// An int64 scalar.
  Variable count;

  Output members() const;
  /// `indices` are int64, distinct, ascending and rows of the table. Nothing changes unless the bool `is_wanted` holds.
  Operation insert(const Output& indices, const Output& is_wanted) const;
  Operation clear() const;
};

}  // namespace symgrad::detail
