// Where the largest and smallest elements are.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

///@{
/// The index of the first largest or smallest element along `axis`, as int64. NaNs are ignored, and a line of only NaNs
/// gives 0. An empty axis is an error.
Output argmax(Input x, int axis);
Output argmin(Input x, int axis);
///@}

/// What `top_k` gives.
struct TopK {
  /// The elements, descending.
  Output values;
  /// Their indices along the last axis, as int32.
  Output indices;
};

/// The `k` largest elements along the last axis, descending. Equal ones keep their order, and NaN counts as largest.
TopK top_k(Input x, Input k);

}  // namespace symgrad
