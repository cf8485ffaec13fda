// Reading and writing single elements by their places along one axis, under NumPy's meanings. These are templates for
// the reason that rearrange.hpp gives.
//
// `indices` is int32 or int64, and has the rank of `x`. On the other axes the two broadcast. A negative index counts
// from the end, and one outside the axis is an error.
#pragma once

#include "rearrange.hpp"

namespace symgrad {

/// How `put_along_axis` joins an element and the values that go to its place.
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

/// The elements of `x` that `indices` name. On axis 1 of a matrix, element (i, j) is `x[i, indices[i, j]]`.
template <int = 0>
Output take_along_axis(Input x, Input indices, detail::AxisArgument axis) {
  return detail::taken_along(x, indices, axis.axis);
}

/// `x` with `values` at the places that `take_along_axis` would read. They are repeated to the shape of those places.
template <int = 0>
Output put_along_axis(Input x, Input indices, Input values, detail::AxisArgument axis,
                      ScatterReduction reduction = ScatterReduction::replace) {
  return detail::put_along(x, indices, values, axis.axis, reduction);
}

}  // namespace symgrad
