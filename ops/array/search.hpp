// Ops that look through a value's elements. How many results they find is known only at the run.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// What `unique` gives.
struct Unique {
  /// The distinct elements, in the order of their first appearance. Each NaN is distinct.
  Output values;
  /// For each element, its index in `values`, as int64.
  Output indices;
};

/// Finds the distinct elements of a vector. Equal elements share their value's gradient evenly.
Unique unique(Input x);

/// The coordinates of the elements that are not zero or false, in row-major order: an int64 matrix with a row for each.
Output argwhere(Input x);

}  // namespace symgrad
