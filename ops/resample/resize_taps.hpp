// The steps of resizing one axis, from which the importers make their formats' variants.
#pragma once

#include "resample.hpp"
#include "resize.hpp"

namespace symgrad::detail {

/// All four are scalars of the graph.
struct AxisResize {
  /// The extents before and after, as int64.
  Output length, size;
  /// The scale is `to / from`, in float64. The two stay apart so that a position halfway between elements is exact.
  Output from, to;
};

AxisResize resize_to(const Output& length, const Output& size);

/// The size is rounded down. A scale that is a simple fraction to float32's precision counts as that fraction, so 0.7
/// makes 10 into 7.
AxisResize resize_with_scale(const Output& length, double scale);

/// Where each new element lies in the old axis, as a float64 vector.
Output source_positions(const AxisResize& axis, ResizeCoordinates coordinates);

struct ResizeFilter {
  ResizeMethod method;
  double cubic_a = -0.75;
  bool antialias = false;
  /// The elements within the axis share the weight of those beyond it, which otherwise goes to the outermost.
  bool excludes_outside = false;
};

/// `nearest` takes the element at or before each position, so add to the positions for another rounding.
Taps taps_around(const Output& positions, const AxisResize& axis, const ResizeFilter& filter);

}  // namespace symgrad::detail
