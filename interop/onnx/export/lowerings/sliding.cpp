#include "sliding.hpp"

#include <algorithm>
#include <limits>

#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/pad.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/linalg/einsum.hpp"
#include "../../../../ops/reduce/ranking.hpp"
#include "../../../../ops/reduce/reduce.hpp"

namespace symgrad::detail::onnx_export {
namespace {

using Field = Output SlidingAxis::*;
using Dimensions = std::vector<Input>;

Output span_of(const SlidingAxis& axis) { return (axis.taps - 1) * axis.dilation + 1; }

Output steps_within(const Output& reach, std::int64_t stride) { return stride == 1 ? reach : floor_div(reach, stride); }

Dimensions shape_with(const Sliding& window, Dimensions first, Field field) {
  for (const SlidingAxis& axis : window.axes) first.emplace_back(axis.*field);
  return first;
}

Dimensions images_shape(const Sliding& window) {
  return shape_with(window, {window.batch, window.channels}, &SlidingAxis::extent);
}

Dimensions results_shape(const Sliding& window, const Output& channels) {
  return shape_with(window, {window.batch, channels}, &SlidingAxis::results);
}

Output count_along_all(const Sliding& window, Field field) {
  return *product_of(shape_with(window, {}, field)).value();
}

// Empty unless all are known.
Numbers known_numbers(const Sliding& window, std::initializer_list<Field> fields) {
  Numbers numbers;
  for (const Field field : fields) {
    for (const SlidingAxis& axis : window.axes) {
      if (!known_element(axis.*field)) return {};
      numbers.push_back(*known_element(axis.*field));
    }
  }
  return numbers;
}

Numbers known_pads(const Sliding& window) { return known_numbers(window, {&SlidingAxis::before, &SlidingAxis::after}); }

Numbers steps_of(const Sliding& window, std::int64_t SlidingAxis::* field) {
  Numbers numbers;
  for (const SlidingAxis& axis : window.axes) numbers.push_back(axis.*field);
  return numbers;
}

bool has_engine_kernel(const Sliding& window, const Output& x) {
  const auto is_empty = [](const SlidingAxis& axis) {
    return known_element(axis.results).value_or(1) <= 0 || known_element(axis.extent) == 0;
  };
  return x.dtype() == DType::float32 && !known_numbers(window, {&SlidingAxis::taps}).empty() &&
         known_element(window.batch) != 0 && known_element(window.channels) != 0 &&
         std::ranges::none_of(window.axes, is_empty);
}

std::optional<std::int64_t> engine_groups(const Sliding& window, const Output& x, const Output& group_channels) {
  const auto all = known_element(window.channels);
  const auto each = known_element(group_channels);
  return all && each && has_engine_kernel(window, x) ? std::optional(*all / *each) : std::nullopt;
}

// Constant padding is returned in `pads`, for the op's attribute. Padding computed at run time is applied to the
// images.
Output padded_for_engine(const Sliding& window, const Output& images, double filler, Numbers& pads) {
  pads = known_pads(window);
  if (!pads.empty()) return images;
  pads.resize(2 * window.axes.size());
  Dimensions paddings(4, 0);
  for (const SlidingAxis& axis : window.axes) paddings.insert(paddings.end(), {axis.before, axis.after});
  return pad(images, reshape(ShapeInput(paddings).output_in(images.graph()), {-1, 2}), filler);
}

Output engine_op(const char* type, const Sliding& window, const Outputs& inputs, const Dimensions& shape, Attrs attrs) {
  attrs.push_back({"kernel_shape", known_numbers(window, {&SlidingAxis::taps})});
  attrs.push_back({"strides", steps_of(window, &SlidingAxis::stride)});
  const Numbers dilations = steps_of(window, &SlidingAxis::dilation);
  if (std::ranges::max(dilations) > 1) attrs.push_back({"dilations", dilations});
  return onnx_like(zeros_of(inputs[0], shape), type, inputs, attrs);
}

bool pads_fit_pool(const Sliding& window) {
  return std::ranges::all_of(window.axes, [](const SlidingAxis& axis) {
    return std::max(known_element(axis.before).value_or(0), known_element(axis.after).value_or(0)) <
           known_element(axis.taps);
  });
}

// [results, taps]: the flat index of the pixel under each tap. A tap in the padding gets the index one past the end.
Output tap_indices(const Sliding& window) {
  Output places = zeros_of(window.batch, {1, 1});
  for (const SlidingAxis& axis : window.axes) {
    const Output starts = range(0, maximum(axis.results, 0)) * axis.stride - axis.before;
    const Output along = expand_dims(expand_dims(starts, 1), 1) + range(0, axis.taps) * axis.dilation;
    const Output outer = expand_dims(expand_dims(places, 1), 3);
    const Output is_inside = logical_and(outer >= 0, logical_and(along >= 0, along < axis.extent));
    places = with_axes_joined(with_axes_joined(where(is_inside, outer * axis.extent + along, -1), 2), 0);
  }
  const Output numbers = where(places < 0, count_along_all(window, &SlidingAxis::extent), places);
  return reshape(numbers,
                 {count_along_all(window, &SlidingAxis::results), count_along_all(window, &SlidingAxis::taps)});
}

Output as_lines(const Output& x) { return reshape(x, {dim(x, 0), dim(x, 1), product_of(dims_of(x, 2))}); }

Output lines_with_filler(const Output& images, const Input& filler) {
  return pad(as_lines(images), {{0, 0}, {0, 0}, {0, 1}}, filler);
}

// [batch, channels, results, taps].
Output patches_of(const Sliding& window, const Output& images, const Input& filler) {
  return gather(lines_with_filler(images, filler), tap_indices(window), 2);
}

// Adds `terms`, which are [batch, channels, n], to images of zeros, at `places` that broadcast to them.
Output summed_into_images(const Sliding& window, const Output& places, const Output& terms) {
  const Output pixels = count_along_all(window, &SlidingAxis::extent);
  const Output sums =
      scatter_elements(zeros_of(terms, {window.batch, window.channels, pixels + 1}), places, terms, 2, "add");
  return reshape(block(sums, {0, 0, 0}, {-1, -1, pixels}), images_shape(window));
}

Output summed_patches(const Sliding& window, const Output& patches) {
  return summed_into_images(window, with_axes_joined(tap_indices(window), 0), with_axes_joined(patches, 2));
}

// `x` with that axis cut into groups.
Output in_groups(const Output& x, int axis, const Output& groups) {
  Dimensions shape = dims_of(x);
  shape[axis] = floor_div(shape[axis], groups);
  shape.insert(shape.begin() + axis, groups);
  return reshape(x, shape);
}

Output swap_first_axes(const Output& x) { return with_axis_moved(x, 1, 0); }

// [batch, channels, results]: the pixel of each window's first maximum.
Output indices_of_maxima(const Sliding& window, const Output& images) {
  const Output places = tap_indices(window);
  const Output taps = argmax(patches_of(window, images, lowest_of(images.dtype())), 3);
  return gather(with_axes_joined(places, 0), range(0, dim(places, 0)) * dim(places, 1) + taps);
}

// For each result, how many of its taps meet the image.
Output taps_inside(const Sliding& window, DType dtype) {
  return reduce_sum(cast(tap_indices(window) < count_along_all(window, &SlidingAxis::extent), dtype), {.axes = {1}});
}

}  // namespace

SlidingAxis::SlidingAxis(Output whole, Output size, std::int64_t step, std::int64_t gap, std::int64_t first,
                         std::int64_t last)
    : extent(std::move(whole)),
      taps(std::move(size)),
      before(extent.graph().constant(first)),
      after(extent.graph().constant(last)),
      stride(step),
      dilation(gap) {
  results = steps_within(extent + (first + last + stride) - span_of(*this), stride);
  if (known_element(results).value_or(0) < 0) results = extent.graph().constant(std::int64_t{0});
}

void SlidingAxis::pad_to_same() {
  results = steps_within(extent + (stride - 1), stride);
  const Output lacking =
      stride == 1 ? span_of(*this) - 1 : maximum((results - 1) * stride + span_of(*this) - extent, 0);
  before = floor_div(lacking, 2);
  after = lacking - before;
}

Output convolve(const Sliding& window, const Output& images, const Output& filter) {
  const Dimensions shape = results_shape(window, dim(filter, 0));
  if (const auto groups = engine_groups(window, images, dim(filter, 1))) {
    Numbers pads;
    const Output padded = padded_for_engine(window, images, 0, pads);
    return engine_op("Conv", window, {padded, filter}, shape, {{"group", *groups}, {"pads", pads}});
  }
  const Output groups = floor_div(window.channels, dim(filter, 1));
  const Output patches = in_groups(patches_of(window, images, 0), 1, groups);
  return reshape(einsum("gmct,ngcrt->ngmr", {in_groups(as_lines(filter), 0, groups), patches}), shape);
}

Output convolve_images_grad(const Sliding& window, const Output& filter, const Output& dy) {
  const std::optional<std::int64_t> groups = engine_groups(window, dy, dim(filter, 1));
  if (!groups) {
    const Output count = floor_div(window.channels, dim(filter, 1));
    const Outputs factors = {in_groups(as_lines(filter), 0, count), in_groups(as_lines(dy), 1, count)};
    return summed_patches(window, with_axes_joined(einsum("gmct,ngmr->ngcrt", factors), 1));
  }
  // Trailing pixels that the stride skips are ONNX's `output_padding`.
  Numbers skipped;
  Numbers most_skipped;
  Dimensions starts = {0, 0};
  Dimensions widest = {window.batch, window.channels};
  for (const SlidingAxis& axis : window.axes) {
    const Output reached = (axis.results - 1) * axis.stride + span_of(axis);
    if (const auto rest = known_element(axis.before + axis.extent + axis.after - reached)) skipped.push_back(*rest);
    most_skipped.push_back(axis.stride - 1);
    starts.emplace_back(axis.before);
    widest.emplace_back(reached + most_skipped.back());
  }
  const Numbers pads = known_pads(window);
  if (skipped.size() == window.axes.size() && !pads.empty()) {
    return engine_op("ConvTranspose", window, {dy, filter}, images_shape(window),
                     {{"group", *groups}, {"pads", pads}, {"output_padding", skipped}});
  }
  const Attrs attrs = {{"group", *groups}, {"output_padding", most_skipped}};
  return block(engine_op("ConvTranspose", window, {dy, filter}, widest, attrs), starts, images_shape(window));
}

// The filter's gradient is a convolution with the batch as the channels, and `dy` as the filter.
Output convolve_filter_grad(const Sliding& window, const Output& images, const Output& dy,
                            const Output& group_channels) {
  const Dimensions shape = shape_with(window, {dim(dy, 1), group_channels}, &SlidingAxis::taps);
  const Output count = floor_div(window.channels, group_channels);
  const std::optional<std::int64_t> groups = engine_groups(window, images, group_channels);
  if (!groups) {
    const Outputs factors = {in_groups(as_lines(dy), 1, count), in_groups(patches_of(window, images, 0), 1, count)};
    return reshape(einsum("ngmr,ngcrt->gmct", factors), shape);
  }
  Numbers pads;
  const Output padded = padded_for_engine(window, images, 0, pads);
  const Output by_channel =
      *groups == 1 ? swap_first_axes(padded)
                   : with_axes_joined(with_axis_moved(with_axis_moved(in_groups(padded, 1, count), 0, 2), 1, 0), 1);
  Dimensions reached = {group_channels, dim(dy, 1)};
  for (const SlidingAxis& axis : window.axes) {
    const Output rest = axis.before + axis.extent + axis.after - (axis.results - 1) * axis.stride - 1;
    reached.emplace_back(steps_within(rest, axis.dilation) + 1);
  }
  const Output sums = onnx_like(zeros_of(dy, reached), "Conv", {by_channel, swap_first_axes(dy)},
                                {{"group", *groups},
                                 {"pads", pads},
                                 {"strides", steps_of(window, &SlidingAxis::dilation)},
                                 {"dilations", steps_of(window, &SlidingAxis::stride)}});
  const Output filter = block(swap_first_axes(sums), Numbers(shape.size(), 0), shape);
  if (sums.shape().is_known() || std::ranges::max(steps_of(window, &SlidingAxis::stride)) == 1) return filter;
  // An engine could not infer that a slice of dynamic extents has the filter's shape.
  return onnx_like(filter, "Reshape", {filter, ShapeInput(shape).output_in(filter.graph())});
}

Output pool_maxima(const Sliding& window, const Output& images) {
  const Dimensions shape = results_shape(window, window.channels);
  if (!has_engine_kernel(window, images) || !pads_fit_pool(window)) {
    return reshape(reduce_max(patches_of(window, images, lowest_of(images.dtype())), {.axes = {3}}), shape);
  }
  Numbers pads;
  const Output padded = padded_for_engine(window, images, -std::numeric_limits<double>::infinity(), pads);
  return engine_op("MaxPool", window, {padded}, shape, {{"pads", pads}});
}

Output route_to_maxima(const Sliding& window, const Output& images, const Output& dy) {
  return summed_into_images(window, indices_of_maxima(window, images), as_lines(dy));
}

Output take_at_maxima(const Sliding& window, const Output& images, const Output& values) {
  const Output taken = gather_in_lines(lines_with_filler(values, 0), indices_of_maxima(window, images));
  return reshape(taken, results_shape(window, window.channels));
}

Output pool_means(const Sliding& window, const Output& images) {
  const Dimensions shape = results_shape(window, window.channels);
  const Numbers pads = known_pads(window);
  const bool is_dense = std::ranges::max(steps_of(window, &SlidingAxis::dilation)) == 1;
  if (has_engine_kernel(window, images) && pads_fit_pool(window) && !pads.empty() && is_dense) {
    return engine_op("AveragePool", window, {images}, shape, {{"pads", pads}});
  }
  return reshape(reduce_sum(patches_of(window, images, 0), {.axes = {3}}) / taps_inside(window, images.dtype()), shape);
}

Output spread_means(const Sliding& window, const Output& dy) {
  const Output shares = as_lines(dy) / taps_inside(window, dy.dtype());
  Dimensions shape = dims_of(shares);
  shape.emplace_back(count_along_all(window, &SlidingAxis::taps));
  return summed_patches(window, broadcast_to(expand_dims(shares, 3), shape));
}

}  // namespace symgrad::detail::onnx_export
