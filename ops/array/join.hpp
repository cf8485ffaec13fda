// Joining values along an axis, and cutting them apart. A negative axis counts from the end.
#pragma once

#include "shape.hpp"

namespace symgrad {

/// Joins the values along an existing `axis`. Their other extents must agree.
Output concat(const Inputs& values, int axis);

/// Stacks values of one shape along a new axis.
Output stack(const Inputs& values, int axis = 0);

/// Splits `x` into `parts` equal parts along `axis`.
Outputs split(Input x, int parts, int axis);

/// Splits `x` into parts of these extents along `axis`. One may be -1, for the rest.
Outputs split_sizes(Input x, const ShapeInput& sizes, int axis);

/// Splits `x` into its slices along `axis`, whose extent must be known. The slices lack that axis.
Outputs unstack(Input x, int axis = 0);

}  // namespace symgrad
