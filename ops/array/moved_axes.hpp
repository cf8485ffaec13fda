// Views that move, join or add axes, for building ops from others.
#pragma once

#include "dims.hpp"

namespace symgrad::detail {

/// `x` with axis `from` at `to`, and the others in their order.
Output with_axis_moved(const Output& x, int from, int to);

/// `x` with this axis and the next as one.
Output with_axes_joined(const Output& x, int axis);

/// `x` with `count` more axes of extent 1 at its end, so that it broadcasts along the last axes of a larger value.
Output with_trailing_axes(Output x, int count);

/// The permutation that undoes this one.
std::vector<int> inverse_of(const std::vector<int>& permutation);

}  // namespace symgrad::detail
