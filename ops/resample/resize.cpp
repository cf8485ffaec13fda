#include "resize.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../array/gather.hpp"
#include "../array/operands.hpp"
#include "../elementwise/elementwise.hpp"
#include "resize_taps.hpp"

namespace symgrad::detail {
namespace {

int resized_axes(const Output& x, ResizeOptions options) {
  if (x.shape().rank() < 3) fail("resize needs [batch, spatial axes..., channels], not {}", to_string(x));
  if (options.method != ResizeMethod::nearest && !is_float(x.dtype()))
    fail("resize needs floats, unless the method is nearest, but has {}", to_string(x));
  return x.shape().rank() - 2;
}

Output resize_along(const Output& x, int along, const AxisResize& axis, ResizeOptions options) {
  Output positions = source_positions(axis, options.coordinates);
  if (options.method == ResizeMethod::nearest && options.coordinates != ResizeCoordinates::asymmetric) positions += 0.5;
  const ResizeFilter filter = {options.method, options.antialias ? -0.5 : -0.75, options.antialias, options.antialias};
  return resample(x, along, taps_around(positions, axis, filter));
}

}  // namespace

// Both functions resize the last spatial axis first. Its slices are the shortest and so the slowest, and an upsampled
// image would have more of them.

Output resized(const Input& x, const ShapeInput& size, ResizeOptions options) {
  Output value = x.output();
  const int axes = resized_axes(value, options);
  const Output sizes = as_counts("the size of resize", size.output_in(value.graph()), 1).output();
  if (sizes.shape() != Shape{axes})
    fail("resize needs {} extents for {}, but the size has the shape {}", axes, to_string(value),
         to_string(sizes.shape()));
  for (int axis = axes; axis > 0; --axis)
    value = resize_along(value, axis, resize_to(dim(value, axis), gather(sizes, axis - 1)), options);
  return value;
}

Output resized_by(const Input& x, const std::vector<double>& scales, ResizeOptions options) {
  Output value = x.output();
  const int axes = resized_axes(value, options);
  if (scales.size() != 1 && std::ssize(scales) != axes)
    fail("resize_by needs one scale or {} for {}, not {}", axes, to_string(value), scales.size());
  for (int axis = axes; axis > 0; --axis) {
    const double scale = scales[scales.size() == 1 ? 0 : axis - 1];
    value = resize_along(value, axis, resize_with_scale(dim(value, axis), scale), options);
  }
  return value;
}

}  // namespace symgrad::detail
