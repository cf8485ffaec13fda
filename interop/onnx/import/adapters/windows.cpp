// Convolutions and pools.
#include "../../../../autodiff/graph/body.hpp"
#include "../../../../autodiff/io/context.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/pad.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/nn/window/sliding.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

Sliding read_sliding(const OnnxNode& n) {
  const int axes = rank_of(n[0]) - 2;
  if (axes < 1) fail("{} needs a batch, channels and at least one more axis", to_string(n[0]));
  Sliding sliding = {.axes = std::vector<SlidingAxis>(axes),
                     .ceil_mode = n.flag("ceil_mode"),
                     .counts_padding = n.flag("count_include_pad"),
                     .has_taps_last = true};
  const auto read = [&](std::string_view name, std::int64_t SlidingAxis::* field, int part = 0, int parts = 1) {
    const Integers numbers = n.integers(name);
    if (numbers.empty()) return;
    if (std::ssize(numbers) != parts * axes)
      fail("{} must have {} entries, not {}", name, parts * axes, numbers.size());
    for (int i = 0; i < axes; ++i) sliding.axes[i].*field = numbers[part * axes + i];
  };
  read("kernel_shape", &SlidingAxis::size);
  read("strides", &SlidingAxis::stride);
  read("dilations", &SlidingAxis::dilation);
  read("output_padding", &SlidingAxis::output_padding);
  const std::string mode = n.text("auto_pad", "NOTSET");
  if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
    sliding.same = mode == "SAME_UPPER" ? SamePadding::odd_after : SamePadding::odd_before;
  } else if (mode.empty() || mode == "NOTSET") {
    read("pads", &SlidingAxis::before, 0, 2);
    read("pads", &SlidingAxis::after, 1, 2);
  } else if (mode != "VALID") {
    fail("auto_pad must be NOTSET, SAME_UPPER, SAME_LOWER or VALID, not {}", quote(mode));
  }
  return sliding;
}

Sliding read_convolution(const OnnxNode& n) {
  const Sliding sliding = read_sliding(n);
  const Shape filter = n[1].shape();
  if (filter.rank() != rank_of(n[0])) fail("the filter {} does not fit {}", to_string(n[1]), to_string(n[0]));
  for (int i = 0; !n.integers("kernel_shape").empty() && i < std::ssize(sliding.axes); ++i) {
    if (filter[i + 2] != any && filter[i + 2] != sliding.axes[i].size) {
      fail("kernel_shape does not fit the filter {}", to_string(n[1]));
    }
  }
  return sliding;
}

Sliding read_pool(const OnnxNode& n) {
  if (n.integers("kernel_shape").empty()) fail("it needs the attribute kernel_shape");
  return read_sliding(n);
}

Output with_window_bias(const OnnxNode& n, const Output& y) {
  if (!n.has_input(2)) return channels_first(y);
  if (!may_be_equal(n[2].shape(), {y.shape()[-1]}))
    fail("the bias {} needs one number for each channel", to_string(n[2]));
  return channels_first(y + n[2]);
}

Output import_conv(OnnxNode& n) {
  const Sliding sliding = read_convolution(n);
  const std::int64_t groups = n.integer("group", 1);
  const std::int64_t channels = n[0].shape()[1];
  const std::int64_t taken = n[1].shape()[1];
  if (groups < 1 || (channels != any && taken != any && (channels % groups != 0 || channels / groups != taken))) {
    fail("{} groups of the filter {} do not fit {}", groups, to_string(n[1]), to_string(n[0]));
  }
  return with_window_bias(n, convolve(channels_last(n[0]), n[1], sliding));
}

// Fits a transposed convolution to `output_shape`: crops any excess from both ends of each axis, or pads at the end.
Output with_output_shape(const Output& whole, const Integers& wanted, bool is_odd_after) {
  const int rank = rank_of(whole);
  const auto given = static_cast<int>(wanted.size());
  if (given != rank - 2 && given != rank) fail("output_shape must have {} entries, not {}", rank - 2, given);
  std::vector<Input> paddings(2 * static_cast<std::size_t>(rank), std::int64_t{0});
  std::vector<Input> starts(rank, std::int64_t{0});
  std::vector<Input> extents = dims_of(whole);
  for (int axis = 1; axis < rank - 1; ++axis) {
    const std::int64_t extent = wanted[given - rank + 1 + axis];
    if (extent < 0 || extent > INT32_MAX) fail("output_shape must be from 0 to 2^31 - 1, not {}", extent);
    const Output excess = dim(whole, axis) - extent;
    paddings[2 * axis + 1] = maximum(0 - excess, 0);
    starts[axis] = floor_div(maximum(excess, 0) + (is_odd_after ? 0 : 1), 2);
    extents[axis] = extent;
  }
  return block(pad(whole, reshape(ShapeInput(paddings).output_in(whole.graph()), {rank, 2})), starts, extents);
}

Output import_conv_transpose(OnnxNode& n) {
  Sliding sliding = read_convolution(n);
  const Integers wanted = n.integers("output_shape");
  const SamePadding same = sliding.same;
  if (n.opset() < 11 && (same != SamePadding::none || !wanted.empty())) {
    fail<NotFound>("before opset 11, its specification and its runtimes disagree on auto_pad and output_shape");
  }
  if (!wanted.empty()) {
    sliding.same = SamePadding::none;
    for (SlidingAxis& axis : sliding.axes) axis.before = axis.after = 0;
  }
  const Output y = convolve_transposed(channels_last(n[0]), n[1], sliding, n.integer("group", 1));
  return with_window_bias(n, wanted.empty() ? y : with_output_shape(y, wanted, same == SamePadding::odd_after));
}

// The flat index of each element. In column-major order, only the axes after the channels are reversed.
Output flat_indices(const Output& x, bool is_column_major) {
  std::vector<Input> extents = dims_of(x);
  std::vector<int> order = axes_between(0, rank_of(x));
  if (is_column_major) {
    std::reverse(extents.begin() + 2, extents.end());
    std::reverse(order.begin() + 2, order.end());
  }
  return transpose(reshape(range(std::int64_t{0}, element_count(x)), extents), order);
}

Output import_max_pool(OnnxNode& n) {
  const Sliding sliding = read_pool(n);
  const Output x = channels_last(n[0]);
  if (n.has_output(1)) {
    const Output numbers = channels_last(flat_indices(n[0], n.flag("storage_order")));
    n.set(1, channels_first(label_of_window_max(x, numbers, sliding)));
  }
  return channels_first(window_max(x, sliding));
}

Output import_average_pool(OnnxNode& n) {
  const Sliding sliding = read_pool(n);
  return channels_first(window_mean(channels_last(n[0]), sliding));
}

Output import_lp_pool(OnnxNode& n) {
  const Sliding sliding = read_pool(n);
  const auto p = static_cast<double>(n.integer("p", 2));
  if (p < 1) fail("p must be at least 1, not {}", p);
  const Output sums = window_sum(pow(abs(channels_last(n[0])), p), sliding);
  // As for `norm`, a window of zeros has a gradient of zero.
  return channels_first(where(equal(sums, 0), 0, pow(sums, 1 / p)));
}

constexpr Adapter window_table[] = {
    {"AveragePool", import_average_pool, 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
     1},
    {"Conv", import_conv, 3, "auto_pad dilations group kernel_shape pads strides", 1},
    {"ConvTranspose", import_conv_transpose, 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides", 1},
    {"LpPool", import_lp_pool, 1, "auto_pad ceil_mode dilations kernel_shape p pads strides", 2},
    {"MaxPool", import_max_pool, 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", 1},
};

}  // namespace

Adapters window_adapters() { return window_table; }

}  // namespace symgrad::detail::onnx_import
