// Where the largest and smallest elements are.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

///@{
/// The first place along `axis` of the largest or smallest element, as int64. NaNs are passed over, and a
/// line of nothing else gives 0. An empty axis is an error.
Output argmax(Input x, int axis);
Output argmin(Input x, int axis);
///@}

/// What `top_k` gives.
struct TopK {
  /// The elements, descending.
  Output values;
  /// Their places along the last axis, as int32.
  Output indices;
};

/// The `k` largest elements along the last axis, descending. Equal ones keep their order, and NaN counts as largest.
TopK top_k(Input x, Input k);

}  // namespace symgrad
