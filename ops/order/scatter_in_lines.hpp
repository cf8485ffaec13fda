#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// Lines of `length` zeros along the last axis, to which each of `terms` is added at its index. `indices` has the shape
/// of `terms`. It is the gradient of picking elements from each line, as `sort`, `top_k` and a batched `gather` do.
Output scatter_in_lines(const Output& terms, const Output& indices, const Output& length);

}  // namespace symgrad::detail
