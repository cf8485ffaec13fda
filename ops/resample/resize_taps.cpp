#include "resize_taps.hpp"

#include <cmath>

#include "../../autodiff/graph/node_data.hpp"
#include "../array/fill.hpp"
#include "../elementwise/elementwise.hpp"
#include "../reduce/reduce.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// `scale` as {numerator, denominator}: the simplest fraction that equals it in float32, or else one over a power of
// two.
std::pair<int64_t, int64_t> as_fraction(double scale) {
  const auto over = [&](int64_t denominator) {
    return std::pair<int64_t, int64_t>(std::llround(scale * static_cast<double>(denominator)), denominator);
  };
  for (int64_t denominator = 1; denominator <= 1000; ++denominator) {
    const double near = static_cast<double>(over(denominator).first) / static_cast<double>(denominator);
    if (static_cast<float>(near) == static_cast<float>(scale)) return over(denominator);
  }
  return over(int64_t{1} << (scale < 1 ? 32 : 23));
}

Output cubic_weights(const Output& d, double a) {
  return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, where(d < 2, a * (((d - 5) * d + 8) * d - 4), 0));
}

}  // namespace

AxisResize resize_to(const Output& length, const Output& size) {
  return {length, size, cast<double>(length), cast<double>(size)};
}

AxisResize resize_with_scale(const Output& length, double scale) {
  if (!(scale >= 0x1p-30 && scale <= 0x1p30)) fail("the scale of a resize must be from 2^-30 to 2^30, not {}", scale);
  const auto [to, from] = as_fraction(scale);
  const auto number = [&](int64_t n) {
    return Input(static_cast<double>(n)).output_in(length.graph(), DType::float64);
  };
  return {length, floor_div(length * to, from), number(from), number(to)};
}

Output source_positions(const AxisResize& axis, ResizeCoordinates coordinates) {
  const Output i = cast<double>(range(0, axis.size));
  if (coordinates == ResizeCoordinates::half_pixel) return (i + 0.5) * axis.from / axis.to - 0.5;
  if (coordinates == ResizeCoordinates::asymmetric) return i * axis.from / axis.to;
  return i * cast<double>(axis.length - 1) / cast<double>(maximum(axis.size - 1, 1));
}

Taps taps_around(const Output& positions, const AxisResize& axis, const ResizeFilter& filter) {
  const Output before = cast<int64_t>(floor(positions));
  if (filter.method == ResizeMethod::nearest) return {axis.length, before};

  const int radius = filter.method == ResizeMethod::linear ? 1 : 2;
  Output reach = Input(radius).output_like(axis.length);
  // At least radius / scale, from the extents alone, so that no shape depends on a computed value.
  if (filter.antialias) reach = maximum(floor_div(2 * radius * axis.length, maximum(2 * axis.size - 1, 1)) + 1, reach);
  const Output places = expand_dims(before, 1) + range(1 - reach, 1 + reach);
  Output distances = abs(cast<double>(places) - expand_dims(cast<double>(positions), 1));
  if (filter.antialias) distances *= minimum(axis.to / axis.from, 1);
  Output weights = radius == 1 ? maximum(1 - distances, 0) : cubic_weights(distances, filter.cubic_a);
  if (filter.excludes_outside) weights = where(logical_and(places >= 0, places < axis.length), weights, 0);
  if (filter.antialias || filter.excludes_outside)
    weights = divide_no_nan(weights, reduce_sum(weights, {.axes = {1}, .keep_dims = true}));
  return {axis.length, places, weights};
}

}  // namespace symgrad::detail
