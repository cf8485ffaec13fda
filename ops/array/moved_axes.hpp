// Views that move or join axes, for building ops from others.
#pragma once

#include "dims.hpp"

namespace symgrad::detail {

/// `x` with axis `from` at `to`, and the others in their order.
Output with_axis_moved(const Output& x, int from, int to);

/// `x` with this axis and the next as one.
Output with_axes_joined(const Output& x, int axis);

}  // namespace symgrad::detail
