// Reading and writing single elements by their indices along one axis, as in NumPy. rearrange.hpp says why these are
// templates.
//
// `indices` is int32 or int64, and has the rank of `x`. On the other axes the two broadcast. A negative index counts
// from the end, and one outside the axis is an error.
#pragma once

#include "rearrange.hpp"

namespace symgrad {

/// How `put_along_axis` combines an element with the values that are written to it.
enum class ScatterReduction {
  /// The last value wins, and alone has a gradient.
  replace,
  /// Their sum.
  add,
  /// Their product. Its gradient does not divide, so it is right where factors are 0.
  multiply,
  /// The largest, or NaN if any is. Those that tie share the gradient equally.
  max,
  /// The smallest, likewise.
  min
};

namespace detail {

Output taken_along(const Input& x, const Input& indices, int axis);
Output put_along(const Input& x, const Input& indices, const Input& values, int axis, ScatterReduction reduction);

}  // namespace detail

/// Picks the elements of `x` that `indices` name along `axis`. On axis 1 of a matrix, element (i, j) of the result is
/// `x[i, indices[i, j]]`.
template <int = 0>
Output take_along_axis(Input x, Input indices, detail::AxisArgument axis) {
  return detail::taken_along(x, indices, axis.axis);
}

/// Returns `x` with `values` written at the positions that `take_along_axis` would read. `values` broadcasts to the
/// shape of those positions.
template <int = 0>
Output put_along_axis(Input x, Input indices, Input values, detail::AxisArgument axis,
                      ScatterReduction reduction = ScatterReduction::replace) {
  return detail::put_along(x, indices, values, axis.axis, reduction);
}

}  // namespace symgrad
