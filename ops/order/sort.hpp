// Sorting, and looking up in what is sorted. These are templates so that a program's own functions of the same names
// win (see ops/array/rearrange.hpp).
#pragma once

#include "../array/rearrange.hpp"

namespace symgrad {

/// Options of `searchsorted`.
struct SearchSortedOptions {
  /// NumPy's `side="right"`: the index after the elements that equal the value, instead of that before them.
  bool right = false;
};

namespace detail {

Output sorted_values(const Input& x, int axis);
Output sorting_order(const Input& x, int axis);
Output places_in_sorted(const Input& sorted, const Input& values, SearchSortedOptions options);
Output interpolated(const Input& x, const Input& xs, const Input& ys);

}  // namespace detail

/// Sorts the elements along `axis` in ascending order, with NaN last. Equal ones keep their order, and -0 equals 0.
/// Each element's gradient goes back to where it came from.
template <int = 0>
Output sort(Input x, detail::AxisArgument axis = -1) {
  return detail::sorted_values(x, axis.axis);
}

/// The int64 indices along `axis` that sort `x`, in the order of `sort`.
template <int = 0>
Output argsort(Input x, detail::AxisArgument axis = -1) {
  return detail::sorting_order(x, axis.axis);
}

/// Finds, for each of `values`, the first index at which it could be inserted into `sorted` and keep the order, as
/// int64. The last axis of `sorted` must be ordered as by `sort`, which is not checked. Any axes before it are a batch,
/// and are also the first axes of `values`. The result has the shape of `values`.
template <int = 0>
Output searchsorted(Input sorted, Input values, SearchSortedOptions options = {}) {
  return detail::places_in_sorted(sorted, values, options);
}

/// Interpolates linearly between the knots (`xs`, `ys`), at each element of `x`. The knots are two float vectors of one
/// length, at least 1, and `xs` must ascend, which is not checked. Beyond the ends the function is constant. Where
/// knots repeat it jumps, and has the last one's value. All three operands have gradients; at a knot, they are those of
/// the piece that starts there or, at the last, of the one that ends there.
template <int = 0>
Output interp(Input x, Input xs, Input ys) {
  return detail::interpolated(x, xs, ys);
}

}  // namespace symgrad
