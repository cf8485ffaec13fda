// Reading and writing slices by their coordinates.
//
// In `indices`, the last axis holds coordinates for the first axes of a value, and so names one slice of it. Its extent
// must be known. A coordinate outside its axis, a negative one too, is an error.
#pragma once

#include "shape.hpp"

namespace symgrad {

/// Picks the slices of `params` that `indices` names, arranged like the other axes of `indices`.
Output gather_nd(Input params, Input indices);

/// Adds each slice of `updates` into zeros of that shape, at its coordinates.
Output scatter_nd(Input indices, Input updates, const ShapeInput& shape);

/// Returns `x` with the named slices replaced by `updates`. Where coordinates repeat, the last update wins and alone
/// has a gradient.
Output scatter_update(Input x, Input indices, Input updates);

/// Interleaves the rows of several values. Row `indices[k][i]` of the result is `data[k][i]`, for int32 indices of any
/// rank. Where rows repeat, the last wins. The largest index settles the number of rows; those that none names are
/// zero.
Output dynamic_stitch(const Inputs& indices, const Inputs& data);

}  // namespace symgrad
