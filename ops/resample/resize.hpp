// Resizing [batch, spatial axes..., channels]. These are templates so that a program's own functions of the same names
// win (see ops/array/rearrange.hpp).
#pragma once

#include <vector>

#include "../array/shape.hpp"

namespace symgrad {

/// How `resize` finds a value between the elements. Beyond the ends, the edge element is repeated.
enum class ResizeMethod {
  /// The nearest element, or the later of two. With asymmetric coordinates, the one at or before the position.
  nearest,
  /// The line between two neighbours, along each axis.
  linear,
  /// Keys's cubic through four neighbours, with a = -0.75.
  cubic
};

/// Where element `i` of a resized axis lies in the original one.
enum class ResizeCoordinates {
  /// At `(i + 0.5) / scale - 0.5`: the outer edges of both axes are aligned.
  half_pixel,
  /// The first elements of both axes are aligned, and so are the last.
  align_corners,
  /// At `i / scale`.
  asymmetric
};

/// Options of `resize` and `resize_by`.
struct ResizeOptions {
  /// `nearest` takes any dtype, and the others floats.
  ResizeMethod method = ResizeMethod::linear;
  /// PyTorch's "nearest" has asymmetric coordinates, and its other modes half-pixel ones.
  ResizeCoordinates coordinates = ResizeCoordinates::half_pixel;
  /// Widens the filter where an axis shrinks, so that every element counts. As in PyTorch and Pillow, it then leaves
  /// out what lies beyond the ends, and the cubic has a = -0.5. It does not change `nearest`.
  bool antialias = false;
};

namespace detail {

Output resized(const Input& x, const ShapeInput& size, ResizeOptions options);
Output resized_by(const Input& x, const std::vector<double>& scales, ResizeOptions options);

}  // namespace detail

/// Resizes the spatial axes of `x` to the extents `size`.
template <int = 0>
Output resize(Input x, const ShapeInput& size, ResizeOptions options = {}) {
  return detail::resized(x, size, options);
}

/// Resizes `x` by multiplying each spatial extent by its scale, and rounding down. One scale serves all axes. The
/// coordinates use the scale as it is given, not the ratio of the extents.
template <int = 0>
Output resize_by(Input x, const std::vector<double>& scales, ResizeOptions options = {}) {
  return detail::resized_by(x, scales, options);
}

}  // namespace symgrad
