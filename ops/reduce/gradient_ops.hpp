// Reductions that only gradient rules build.
#pragma once

#include "../../autodiff/graph/output.hpp"

namespace symgrad::detail {

/// `sum_to_shape` for the shape of `like`, or `x` itself if it certainly has that shape.
Output sum_like(const Output& x, const Output& like);

/// h[0] = 0 and h[i + 1] = zero_product(a[i], h[i]) + b[i] along `axis`, or the same from the other end.
/// It is the gradient of `cumprod`, and its own.
Output linear_recurrence(const Output& a, const Output& b, int axis, bool reverse);
const OpDef& recurrence_op();

}  // namespace symgrad::detail
