#include <algorithm>
#include <numeric>
#include <utility>

#include "../../array/dims.hpp"
#include "../../array/gradient_ops.hpp"
#include "../../array/join.hpp"
#include "../../array/moved_axes.hpp"
#include "../../elementwise/elementwise.hpp"
#include "sliding_parts.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;
using Numbers = std::vector<int64_t>;

// Checks the filter's rank. `s` gets its sizes if it `needs_sizes`.
void measure_filter(const Output& filter, Sliding& s, bool needs_sizes) {
  const int axes = static_cast<int>(s.axes.size());
  if (filter.shape().rank() != axes + 2) fail("the filter must have {} axes, but is {}", axes + 2, to_string(filter));
  const int first_tap = s.has_taps_last ? 2 : 0;
  for (int i = 0; needs_sizes && i < axes; ++i) {
    s.axes[i].size = known_extent(filter, first_tap + i);
    if (s.axes[i].size < 1) fail("the filter must have a known size above 0, but is {}", to_string(filter));
  }
}

// The filter with its taps first, and at least two axes of them.
Output with_taps_first(Output filter, Sliding& s) {
  const int axes = static_cast<int>(s.axes.size());
  if (axes == 1) filter = expand_dims(filter, s.has_taps_last ? 2 : 0);
  if (!std::exchange(s.has_taps_last, false)) return filter;
  std::vector<int> order(std::max(axes, 2));
  std::iota(order.begin(), order.end(), 2);
  order.insert(order.end(), {1, 0});
  return transpose(filter, order);
}

// For each tap along the first spatial axis, the strided slice of `x` that it multiplies.
Outputs under_first_taps(Output x, const Sliding& s) {
  SlidingAxis first = s.axes[0];
  check_few_taps(first);
  x = resolve_same_padding(x, 1, first, s.same, 0);
  x = padded_along(x, 1, first.before, first.after);
  if (const int64_t extent = x.shape()[1]; extent != any && extent + first.stride < first.span()) {
    fail("a window of {} does not fit an extent of {}", first.span(), extent);
  }
  Outputs slices;
  for (int64_t tap = 0; tap < first.size; ++tap) slices.push_back(under_tap(x, 1, first, tap));
  return slices;
}

// Folds the taps along the first spatial axis into the channels. They vary fastest, as in a filter with its taps last,
// so such a filter needs no copy.
Output convolve_taps_as_channels(const Output& x, Output filter, const Sliding& s) {
  const Outputs slices = under_first_taps(x, s);
  const int axes = static_cast<int>(s.axes.size());
  if (!s.has_taps_last) {
    std::vector<int> order(axes + 2);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    filter = transpose(filter, order);
  }
  const Output wide = with_axes_joined(with_axes_joined(stack(slices, -1), axes + 1), 0);
  filter = with_axes_joined(filter, s.has_taps_last ? 1 : axes - 1);
  return with_first_axes_of(slices[0], convolve(wide, filter, without_first_axis(s)));
}

// Adds up a convolution for each tap along the first spatial axis. It is for depthwise filters, whose kernels take only
// one channel for each group.
Output convolve_tap_by_tap(const Output& x, const Output& filter, const Sliding& s) {
  const Outputs slices = under_first_taps(x, s);
  Outputs terms = unstack(filter, s.has_taps_last ? 2 : 0);
  for (std::size_t tap = 0; tap < terms.size(); ++tap) {
    terms[tap] = convolve(with_axes_joined(slices[tap], 0), terms[tap], without_first_axis(s));
  }
  return with_first_axes_of(slices[0], add_n(terms));
}

// The extent of a transposed convolution, before the padding is taken off.
Input transposed_extent(const Output& x, int axis, const SlidingAxis& along, int64_t padding) {
  const int64_t extent = known_extent(x, axis);
  const int64_t rest = along.span() - along.stride - padding;
  if (extent == any) return dim(x, axis) * along.stride + rest;
  if (extent * along.stride + rest < 0) fail("the padding of {} is more than the whole result", padding);
  return extent * along.stride + rest;
}

Output convolve_transposed_tap_by_tap(const Output& x, const Output& filter, const Sliding& s, int64_t groups) {
  const SlidingAxis& first = s.axes[0];
  check_few_taps(first);
  transposed_extent(x, 1, first, first.before + first.after);  // For its check.
  Outputs terms = unstack(filter);
  for (int64_t tap = 0; tap < first.size; ++tap) {
    const Output joined = convolve_transposed(with_axes_joined(x, 0), terms[tap], without_first_axis(s), groups);
    const Output term = with_first_axes_of(x, joined);
    std::vector<Input> extents = dims_of(term);
    extents[1] = transposed_extent(x, 1, first, 0);
    const int64_t rest = (first.size - 1 - tap) * first.dilation;
    terms[tap] = apply_op(strided_slice_grad_op(),
                          {ShapeInput(extents).output_in(x.graph()), Numbers{0, tap * first.dilation},
                           Numbers{0, -rest}, Numbers{1, first.stride}, term},
                          {{"end_mask", int64_t{rest > 0 ? 1 : 3}}})[0];
  }
  return sliced_along(add_n(terms), 1,
                      {first.before, first.after > 0 ? std::optional<Input>(-first.after) : std::nullopt});
}

}  // namespace

Output convolve(const Output& x, const Output& filter, Sliding s) {
  check_sliding(x, s);
  measure_filter(filter, s, s.axes.size() > 2 || s.same == SamePadding::odd_before);
  if (s.axes.size() > 2) {
    const bool is_depthwise = filter.shape()[s.has_taps_last ? 1 : -2] == 1 && x.shape()[-1] != 1;
    return is_depthwise ? convolve_tap_by_tap(x, filter, s) : convolve_taps_as_channels(x, filter, s);
  }
  const Output taps = with_taps_first(filter, s);
  if (s.axes.size() == 1) return squeeze(convolve(expand_dims(x, 1), taps, with_axis_in_front(s)), {1});
  const Output padded = s.same == SamePadding::odd_before ? resolve_same_padding(x, s, 0) : x;
  return apply_on_images("Conv2D", {padded, taps}, s);
}

Output convolve_depthwise(const Output& x, const Output& filter, Sliding s) {
  check_sliding(x, s);
  const Output padded = s.same == SamePadding::odd_before ? resolve_same_padding(x, s, 0) : x;
  return apply_on_images("DepthwiseConv2dNative", {padded, filter}, s);
}

Output convolve_transposed(const Output& x, const Output& filter, Sliding s, int64_t groups) {
  check_sliding(x, s);
  if (groups < 1 || groups > INT32_MAX) fail("groups must be from 1 to 2^31 - 1, not {}", groups);
  measure_filter(filter, s, true);
  const Output taps = with_taps_first(filter, s);
  const int64_t channels = x.shape()[-1];
  if (channels != any && taps.shape()[-1] != any && channels != taps.shape()[-1])
    fail("the input has {} channels, but the transposed filter takes {}", channels, taps.shape()[-1]);
  if (s.axes.size() == 1) {
    return squeeze(convolve_transposed(expand_dims(x, 1), taps, with_axis_in_front(s), groups), {1});
  }
  // Output padding first cancels padding at the end. The rest of it becomes zeros, since no window reaches there.
  Numbers zeros;
  for (SlidingAxis& along : s.axes) {
    if (s.same != SamePadding::none) {
      const int64_t total = along.span() + along.output_padding - along.stride;
      along.before = (std::max<int64_t>(total, 0) + (s.same == SamePadding::odd_before ? 1 : 0)) / 2;
      along.after = total - along.before;
    }
    along.after -= std::exchange(along.output_padding, 0);
    zeros.push_back(std::max<int64_t>(-along.after, 0));
    along.after += zeros.back();
  }
  s.same = SamePadding::none;
  Output result;
  if (s.axes.size() > 2) {
    result = convolve_transposed_tap_by_tap(x, taps, s, groups);
  } else {
    const auto extent = [&](int i) {
      return transposed_extent(x, i + 1, s.axes[i], s.axes[i].before + s.axes[i].after);
    };
    const ShapeInput shape = {dims_of(x, 0, 1)[0], extent(0), extent(1), product_of({dims_of(taps, 2, 3)[0], groups})};
    result = apply_on_images("Conv2DBackpropInput", {cast<std::int32_t>(shape.output_in(x.graph())), taps, x}, s);
  }
  for (int i = 0; i < std::ssize(zeros); ++i) result = padded_along(result, i + 1, 0, zeros[i]);
  return result;
}

}  // namespace symgrad::detail
