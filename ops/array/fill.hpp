// Values made from a few numbers.
#pragma once

#include "shape.hpp"

namespace symgrad {

/// The scalar `value` in every element. The graph is that of `value`, which must not be a bare number.
Output fill(const ShapeInput& shape, Input value);

/// Zeros or ones with the shape and dtype of `x`, which is not computed for this.
Output zeros_like(Input x);
Output ones_like(Input x);

/// `start`, `start + delta` and so on, up to but not including `limit`.
Output range(Input start, Input limit, Input delta = 1);

}  // namespace symgrad
