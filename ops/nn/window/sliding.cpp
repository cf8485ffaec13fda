#include "sliding.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "../../../autodiff/graph/node_data.hpp"
#include "../../array/dims.hpp"
#include "../../array/gradient_ops.hpp"
#include "../../array/join.hpp"
#include "../../array/pad.hpp"
#include "../../array/slice.hpp"
#include "../../elementwise/elementwise.hpp"
#include "window_ops.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;
using Numbers = std::vector<int64_t>;

void check_sliding(const Output& x, const Sliding& s) {
  const int rank = static_cast<int>(s.axes.size()) + 2;
  if (s.axes.empty()) fail("a window needs an axis between the batch and the channels");
  if (x.shape().rank() != rank) fail("the input of this window must have {} axes, but is {}", rank, to_string(x));
  const auto check = [](const char* name, int64_t number, int least) {
    if (number < least || number > INT32_MAX) fail("{} must be from {} to 2^31 - 1, not {}", name, least, number);
  };
  for (const SlidingAxis& axis : s.axes) {
    check("the window's size", axis.size, 1);
    check("strides", axis.stride, 1);
    check("dilations", axis.dilation, 1);
    for (const int64_t padding : {axis.before, axis.after, axis.output_padding}) check("padding", padding, 0);
    if (s.same != SamePadding::none && axis.before + axis.after > 0) fail("\"same\" padding takes no explicit padding");
  }
}

int64_t known_extent(const Output& x, int axis) {
  const Input extent = dims_of(x, axis, axis + 1)[0];
  return extent.value() != nullptr ? any : extent.constant(DType::int64).item<int64_t>();
}

// For an axis on which each tap is a node.
void check_few_taps(const SlidingAxis& axis) {
  constexpr int most_taps = 1024;
  if (axis.size > most_taps) fail("this window may have {} taps along an axis, not {}", most_taps, axis.size);
}

Output sliced_along(const Output& x, int axis, const Slice& range) {
  std::vector<Subscript> subscripts(axis, Slice{});
  subscripts.emplace_back(range);
  return slice(x, subscripts);
}

// What one tap meets in an `x` that has its padding.
Output under_tap(const Output& x, int axis, const SlidingAxis& along, int64_t tap) {
  if (along.size == 1 && along.stride == 1) return x;
  const int64_t rest = (along.size - 1 - tap) * along.dilation;
  return sliced_along(x, axis,
                      {tap * along.dilation, rest > 0 ? std::optional<Input>(-rest) : std::nullopt, along.stride});
}

Output padded_along(const Output& x, int axis, int64_t before, int64_t after, const Input& filler = 0) {
  std::vector<std::array<int64_t, 2>> paddings(x.shape().rank());
  paddings[axis] = {before, after};
  return before + after == 0 ? x : pad(x, paddings, filler);
}

// Makes "same" padding along one axis explicit or, if it depends on an unknown extent, adds it to `x`.
Output with_settled_padding(const Output& x, int axis, SlidingAxis& along, SamePadding same, const Input& filler) {
  if (same == SamePadding::none) return x;
  const int odd_before = same == SamePadding::odd_before ? 1 : 0;
  const int64_t extent = along.stride == 1 ? 1 : known_extent(x, axis);
  if (extent != any) {
    const int64_t total = std::max<int64_t>(along.span() - 1 - (extent + along.stride - 1) % along.stride, 0);
    along.before = (total + odd_before) / 2;
    along.after = total - along.before;
    return x;
  }
  const Output total = maximum(along.span() - 1 - floor_mod(dim(x, axis) - 1, along.stride), 0);
  std::vector<Input> paddings(2 * static_cast<std::size_t>(x.shape().rank()), int64_t{0});
  paddings[2 * axis] = floor_div(total + odd_before, 2);
  paddings[2 * axis + 1] = floor_div(total + (1 - odd_before), 2);
  return pad(x, reshape(ShapeInput(paddings).output_in(x.graph()), {x.shape().rank(), 2}), filler);
}

Output with_settled_padding(Output x, Sliding& s, const Input& filler) {
  for (int i = 0; i < std::ssize(s.axes); ++i) x = with_settled_padding(x, i + 1, s.axes[i], s.same, filler);
  s.same = SamePadding::none;
  return x;
}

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

bool has_explicit_padding(const Sliding& s) {
  return std::ranges::any_of(s.axes, [](const SlidingAxis& axis) { return axis.before + axis.after > 0; });
}

bool is_dilated(const Sliding& s) {
  return std::ranges::any_of(s.axes, [](const SlidingAxis& axis) { return axis.span() > axis.size; });
}

Output apply_on_images(std::string_view op, const Inputs& inputs, const Sliding& s) {
  const SlidingAxis& y = s.axes[0];
  const SlidingAxis& x = s.axes[1];
  const char* padding = has_explicit_padding(s) ? "EXPLICIT" : s.same == SamePadding::none ? "VALID" : "SAME";
  Attrs attrs = {{"strides", Numbers{1, y.stride, x.stride, 1}},
                 {"padding", std::string(padding)},
                 inputs.size() == 1 ? Attr{"ksize", Numbers{1, y.size, x.size, 1}}
                                    : Attr{"dilations", Numbers{1, y.dilation, x.dilation, 1}}};
  if (has_explicit_padding(s)) {
    attrs.push_back({"explicit_paddings", Numbers{0, 0, y.before, y.after, x.before, x.after, 0, 0}});
  }
  return apply_op(window_op(op), inputs, attrs)[0];
}

Sliding with_axis_in_front(Sliding s) {
  s.axes.insert(s.axes.begin(), SlidingAxis());
  return s;
}

Sliding without_first_axis(Sliding s) {
  s.axes.erase(s.axes.begin());
  return s;
}

// Makes one axis of `axis` and the next.
Output with_axis_joined(const Output& x, int axis) {
  std::vector<Input> extents = dims_of(x);
  extents[axis] = product_of({extents[axis], extents[axis + 1]});
  extents.erase(extents.begin() + axis + 1);
  return reshape(x, extents);
}

// Gives `joined` the first two axes of `like` in place of its first.
Output with_first_axes_of(const Output& like, const Output& joined) {
  std::vector<Input> extents = dims_of(like, 0, 2);
  for (const Input& extent : dims_of(joined, 1)) extents.push_back(extent);
  return reshape(joined, extents);
}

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
Output usual_filter(Output filter, Sliding& s) {
  const int axes = static_cast<int>(s.axes.size());
  if (axes == 1) filter = expand_dims(filter, s.has_taps_last ? 2 : 0);
  if (!std::exchange(s.has_taps_last, false)) return filter;
  std::vector<int> order(std::max(axes, 2));
  std::iota(order.begin(), order.end(), 2);
  order.insert(order.end(), {1, 0});
  return transpose(filter, order);
}

// What each tap along the first axis meets.
Outputs under_first_taps(Output x, const Sliding& s) {
  SlidingAxis first = s.axes[0];
  check_few_taps(first);
  x = with_settled_padding(x, 1, first, s.same, 0);
  x = padded_along(x, 1, first.before, first.after);
  if (const int64_t extent = x.shape()[1]; extent != any && extent + first.stride < first.span()) {
    fail("a window of {} does not fit an extent of {}", first.span(), extent);
  }
  Outputs met;
  for (int64_t tap = 0; tap < first.size; ++tap) met.push_back(under_tap(x, 1, first, tap));
  return met;
}

// The taps along the first axis become channels. They follow each channel, as they do in a filter with its taps last,
// so that one needs no copy.
Output convolve_taps_as_channels(const Output& x, Output filter, const Sliding& s) {
  const Outputs met = under_first_taps(x, s);
  const int axes = static_cast<int>(s.axes.size());
  if (!s.has_taps_last) {
    std::vector<int> order(axes + 2);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    filter = transpose(filter, order);
  }
  const Output wide = with_axis_joined(with_axis_joined(stack(met, -1), axes + 1), 0);
  filter = with_axis_joined(filter, s.has_taps_last ? 1 : axes - 1);
  return with_first_axes_of(met[0], convolve(wide, filter, without_first_axis(s)));
}

// For a depthwise filter, whose kernels take only one channel for each group.
Output convolve_tap_by_tap(const Output& x, const Output& filter, const Sliding& s) {
  const Outputs met = under_first_taps(x, s);
  Outputs terms = unstack(filter, s.has_taps_last ? 2 : 0);
  for (std::size_t tap = 0; tap < terms.size(); ++tap) {
    terms[tap] = convolve(with_axis_joined(met[tap], 0), terms[tap], without_first_axis(s));
  }
  return with_first_axes_of(met[0], add_n(terms));
}

// The extent of a transposed convolution, before the padding is taken off.
Input spread_extent(const Output& x, int axis, const SlidingAxis& along, int64_t padding) {
  const int64_t extent = known_extent(x, axis);
  const int64_t rest = along.span() - along.stride - padding;
  if (extent == any) return dim(x, axis) * along.stride + rest;
  if (extent * along.stride + rest < 0) fail("the padding of {} is more than the whole result", padding);
  return extent * along.stride + rest;
}

Output spread_tap_by_tap(const Output& x, const Output& filter, const Sliding& s, int64_t groups) {
  const SlidingAxis& first = s.axes[0];
  check_few_taps(first);
  spread_extent(x, 1, first, first.before + first.after);  // For its check.
  Outputs terms = unstack(filter);
  for (int64_t tap = 0; tap < first.size; ++tap) {
    const Output joined = convolve_transposed(with_axis_joined(x, 0), terms[tap], without_first_axis(s), groups);
    const Output term = with_first_axes_of(x, joined);
    std::vector<Input> extents = dims_of(term);
    extents[1] = spread_extent(x, 1, first, 0);
    const int64_t rest = (first.size - 1 - tap) * first.dilation;
    terms[tap] = apply_op(strided_slice_grad_op(),
                          {ShapeInput(extents).output_in(x.graph()), Numbers{0, tap * first.dilation},
                           Numbers{0, -rest}, Numbers{1, first.stride}, term},
                          {{"end_mask", int64_t{rest > 0 ? 1 : 3}}})[0];
  }
  return sliced_along(add_n(terms), 1,
                      {first.before, first.after > 0 ? std::optional<Input>(-first.after) : std::nullopt});
}

Tensor lowest_of(DType dtype) {
  return with_element(dtype, []<class T>(T) {
    using Limits = std::numeric_limits<T>;
    return Tensor::scalar(Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest());
  });
}

// Returns the maxima and, if there are labels, theirs. The last axis goes first, so that a tie goes to the first
// element in row-major order.
Outputs max_tap_by_tap(Outputs values, const Sliding& s) {
  const std::array<Input, 2> fillers = {lowest_of(values[0].dtype()), -1};
  for (int axis = static_cast<int>(s.axes.size()); axis > 0; --axis) {
    SlidingAxis along = s.axes[axis - 1];
    check_few_taps(along);
    Outputs padded;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Output settled = with_settled_padding(values[i], axis, along, s.same, fillers[i]);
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
  const Output padded = s.same == SamePadding::odd_before ? with_settled_padding(x, s, lowest_of(x.dtype())) : x;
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
  const Output inner = with_first_axes_of(x, pool_with(on_images, with_axis_joined(x, 0), without_first_axis(s)));
  std::vector<Input> extents = dims_of(inner);
  const Input pixels = product_of({extents.begin() + 2, extents.end() - 1});
  Sliding first = s;
  first.axes = {s.axes[0], SlidingAxis()};
  const Output pooled = on_images(reshape(inner, {extents[0], extents[1], pixels, extents.back()}), first);
  extents[1] = dims_of(pooled, 1, 2)[0];
  return reshape(pooled, extents);
}

}  // namespace

Output convolve(const Output& x, const Output& filter, Sliding s) {
  check_sliding(x, s);
  measure_filter(filter, s, s.axes.size() > 2 || s.same == SamePadding::odd_before);
  if (s.axes.size() > 2) {
    const bool is_depthwise = filter.shape()[s.has_taps_last ? 1 : -2] == 1 && x.shape()[-1] != 1;
    return is_depthwise ? convolve_tap_by_tap(x, filter, s) : convolve_taps_as_channels(x, filter, s);
  }
  const Output taps = usual_filter(filter, s);
  if (s.axes.size() == 1) return squeeze(convolve(expand_dims(x, 1), taps, with_axis_in_front(s)), {1});
  const Output padded = s.same == SamePadding::odd_before ? with_settled_padding(x, s, 0) : x;
  return apply_on_images("Conv2D", {padded, taps}, s);
}

Output convolve_depthwise(const Output& x, const Output& filter, Sliding s) {
  check_sliding(x, s);
  const Output padded = s.same == SamePadding::odd_before ? with_settled_padding(x, s, 0) : x;
  return apply_on_images("DepthwiseConv2dNative", {padded, filter}, s);
}

Output convolve_transposed(const Output& x, const Output& filter, Sliding s, int64_t groups) {
  check_sliding(x, s);
  if (groups < 1 || groups > INT32_MAX) fail("groups must be from 1 to 2^31 - 1, not {}", groups);
  measure_filter(filter, s, true);
  const Output taps = usual_filter(filter, s);
  if (s.axes.size() == 1) {
    return squeeze(convolve_transposed(expand_dims(x, 1), taps, with_axis_in_front(s), groups), {1});
  }
  // The output padding takes back padding at the end. What is left of it is zeros, which no window reaches.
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
    result = spread_tap_by_tap(x, taps, s, groups);
  } else {
    const auto extent = [&](int i) { return spread_extent(x, i + 1, s.axes[i], s.axes[i].before + s.axes[i].after); };
    const ShapeInput shape = {dims_of(x, 0, 1)[0], extent(0), extent(1), product_of({dims_of(taps, 2, 3)[0], groups})};
    result = apply_on_images("Conv2DBackpropInput", {cast<std::int32_t>(shape.output_in(x.graph())), taps, x}, s);
  }
  for (int i = 0; i < std::ssize(zeros); ++i) result = padded_along(result, i + 1, 0, zeros[i]);
  return result;
}

Output window_max(const Output& x, const Sliding& s) { return pool_with(max_of_images, x, s); }
Output window_mean(const Output& x, const Sliding& s) { return pool_with(mean_of_images, x, s); }
Output window_sum(const Output& x, const Sliding& s) { return pool_with(sum_of_images, x, s); }

Output label_of_window_max(const Output& x, const Output& labels, const Sliding& s) {
  check_sliding(x, s);
  return max_tap_by_tap({x, labels}, without_ceil_mode(x, s))[1];
}

}  // namespace symgrad::detail
