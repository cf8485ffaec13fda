// NumPy's ways to move and repeat elements. A negative axis counts from the end.
//
// A program may have functions of these names itself, and argument-dependent lookup then finds ours too. Ours are
// templates, and each of their arguments needs a user-defined conversion, so overload resolution always prefers the
// program's. `AxisArgument` and `CountArgument` are there to force that conversion: callers pass a plain integer.
#pragma once

#include <optional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {
namespace detail {

struct AxisArgument {
  AxisArgument(int axis) : axis(axis) {}
  int axis;
};

struct CountArgument {
  CountArgument(std::int64_t count) : count(count) {}
  std::int64_t count;
};

Output rolled(const Input& x, const Input& shift, std::optional<int> axis);
Output repeated(const Input& x, const Input& counts, std::optional<int> axis);
Output with_axes_swapped(const Input& x, int first, int second);

}  // namespace detail

/// Moves the elements `shift` places along `axis`; those that leave at one end come in at the other. `shift` is an
/// integer scalar of either sign. Without an axis, they move in row-major order.
template <int = 0>
Output roll(Input x, Input shift, std::optional<int> axis = {}) {
  return detail::rolled(x, shift, axis);
}

/// Repeats each slice along `axis`, `counts` times in a row. `counts` is an integer, or a vector with one for each
/// slice; none may be negative. Without an axis, `x` is flattened first.
template <int = 0>
Output repeat(Input x, Input counts, std::optional<int> axis = {}) {
  return detail::repeated(x, counts, axis);
}

/// Swaps two axes of `x`.
template <int = 0>
Output swap_axes(Input x, detail::AxisArgument first, detail::AxisArgument second) {
  return detail::with_axes_swapped(x, first.axis, second.axis);
}

}  // namespace symgrad
