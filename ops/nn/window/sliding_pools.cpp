#include <algorithm>

#include "../../array/dims.hpp"
#include "../../array/moved_axes.hpp"
#include "../../elementwise/elementwise.hpp"
#include "sliding_parts.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// The padding at the end that makes room for the last window of `ceil_mode`, beyond the padding that was asked for.
int64_t ceil_padding(const Output& x, const Sliding& s, int i) {
  if (!s.ceil_mode || s.same != SamePadding::none) return 0;
  const SlidingAxis& along = s.axes[i];
  const int64_t most = std::clamp<int64_t>(along.span() - 1 - along.after, 0, along.stride - 1);
  const int64_t extent = known_extent(x, i + 1);
  if (extent == any) return most;
  const int64_t lacking = (along.span() - extent - along.before - along.after) % along.stride;
  const int64_t needed = (lacking + along.stride) % along.stride;
  return needed <= most ? needed : 0;
}

Sliding without_ceil_mode(const Output& x, Sliding s) {
  for (int i = 0; i < std::ssize(s.axes); ++i) s.axes[i].after += ceil_padding(x, s, i);
  s.ceil_mode = false;
  return s;
}

bool is_dilated(const Sliding& s) {
  return std::ranges::any_of(s.axes, [](const SlidingAxis& axis) { return axis.span() > axis.size; });
}

// `values` is {x} or {x, labels}. Returns each window's maximum and, with labels, the label at it. The last axis goes
// first, so that a tie goes to the first element in row-major order.
Outputs max_tap_by_tap(Outputs values, const Sliding& s) {
  const std::array<Input, 2> fillers = {lowest_of(values[0].dtype()), -1};
  for (int axis = static_cast<int>(s.axes.size()); axis > 0; --axis) {
    SlidingAxis along = s.axes[axis - 1];
    check_few_taps(along);
    Outputs padded;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Output settled = resolve_same_padding(values[i], axis, along, s.same, fillers[i]);
      padded.push_back(padded_along(settled, axis, along.before, along.after, fillers[i]));
      values[i] = under_tap(padded[i], axis, along, 0);
    }
    for (int64_t tap = 1; tap < along.size; ++tap) {
      const Output next = under_tap(padded[0], axis, along, tap);
      if (values.size() > 1) {
        const Output wins = logical_or(next > values[0], values[1] < 0);
        values[1] = where(wins, under_tap(padded[1], axis, along, tap), values[1]);
      }
      values[0] = maximum(values[0], next);
    }
  }
  return values;
}

Output max_of_images(const Output& x, Sliding s) {
  if (is_dilated(s)) return max_tap_by_tap({x}, without_ceil_mode(x, s))[0];
  s = without_ceil_mode(x, s);
  const Output padded = s.same == SamePadding::odd_before ? resolve_same_padding(x, s, lowest_of(x.dtype())) : x;
  return apply_on_images("MaxPool", {padded}, s);
}

Output ones_in(const Output& like, const ShapeInput& shape) { return broadcast_to(Input(1).output_like(like), shape); }

Output sum_of_images(const Output& x, Sliding s) {
  s = without_ceil_mode(x, s);
  return convolve_depthwise(x, ones_in(x, {s.axes[0].size, s.axes[1].size, dims_of(x, 3)[0], 1}), s);
}

Output mean_of_images(const Output& x, Sliding s) {
  const Sliding whole = without_ceil_mode(x, s);
  const bool has_own_op = s.same == SamePadding::none || (s.same == SamePadding::odd_after && !s.counts_padding);
  if (has_own_op && !has_explicit_padding(whole) && !is_dilated(s)) return apply_on_images("AvgPool", {x}, s);
  const Output sums = sum_of_images(x, whole);
  if (s.counts_padding && ceil_padding(x, s, 0) + ceil_padding(x, s, 1) == 0) {
    return sums / static_cast<double>(s.axes[0].size * s.axes[1].size);
  }
  Output counted = ones_in(x, {1, dims_of(x, 1, 2)[0], dims_of(x, 2, 3)[0], 1});
  Sliding rest = whole;
  for (int i = 0; s.counts_padding && i < 2; ++i) {
    counted = padded_along(counted, i + 1, s.axes[i].before, s.axes[i].after, 1);
    rest.axes[i].before = 0;
    rest.axes[i].after -= s.axes[i].after;
  }
  return sums / sum_of_images(counted, rest);
}

Output pool_with(Output (*on_images)(const Output&, Sliding), const Output& x, const Sliding& s) {
  check_sliding(x, s);
  if (s.axes.size() == 1) return squeeze(on_images(expand_dims(x, 1), with_axis_in_front(s)), {1});
  if (s.axes.size() == 2) return on_images(x, s);
  const Output inner = with_first_axes_of(x, pool_with(on_images, with_axes_joined(x, 0), without_first_axis(s)));
  std::vector<Input> extents = dims_of(inner);
  const Input pixels = product_of({extents.begin() + 2, extents.end() - 1});
  Sliding first = s;
  first.axes = {s.axes[0], SlidingAxis()};
  const Output pooled = on_images(reshape(inner, {extents[0], extents[1], pixels, extents.back()}), first);
  extents[1] = dims_of(pooled, 1, 2)[0];
  return reshape(pooled, extents);
}

}  // namespace

Output window_max(const Output& x, const Sliding& s) { return pool_with(max_of_images, x, s); }
Output window_mean(const Output& x, const Sliding& s) { return pool_with(mean_of_images, x, s); }
Output window_sum(const Output& x, const Sliding& s) { return pool_with(sum_of_images, x, s); }

Output label_of_window_max(const Output& x, const Output& labels, const Sliding& s) {
  check_sliding(x, s);
  return max_tap_by_tap({x, labels}, without_ceil_mode(x, s))[1];
}

}  // namespace symgrad::detail
