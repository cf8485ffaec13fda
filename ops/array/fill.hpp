// Values made from a few numbers.
#pragma once

#include "shape.hpp"

namespace symgrad {

/// Makes a value of that shape with the scalar `value` in every element. `value` supplies the graph, so it must not be
/// a bare number.
Output fill(const ShapeInput& shape, Input value);

///@{
/// Zeros or ones with the shape and dtype of `x`, which is not computed for this.
Output zeros_like(Input x);
Output ones_like(Input x);
///@}

/// `start`, `start + delta` and so on, up to but not including `limit`.
Output range(Input start, Input limit, Input delta = 1);

/// Encodes indices along a new `axis` of extent `depth`, which holds the scalar `on` at each index and `off` elsewhere.
/// The result has their dtype. An index outside the axis gives `off` throughout. The only negative axis allowed is -1.
Output one_hot(Input indices, Input depth, Input on = {1.0F, Location()}, Input off = {0, Location()}, int axis = -1);

}  // namespace symgrad
