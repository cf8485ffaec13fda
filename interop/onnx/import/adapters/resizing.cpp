// Resize, and the older Upsample.
#include "../../../../autodiff/graph/body.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/operands.hpp"
#include "../../../../ops/elementwise/check.hpp"
#include "../../../../ops/resample/resize_taps.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

// How one axis of the input is resized.
struct ResizedAxis {
  int axis;
  AxisResize extents;
  Output start = {}, end = {};  // The region of interest, as fractions of the axis.
};
using ResizedAxes = std::vector<ResizedAxis>;

// Before opset 13, an input that is not used is an empty tensor.
bool has_elements(const OnnxNode& n, int input) { return n.has_input(input) && n[input].shape().elements() != 0; }

Output vector_of_length(const Output& vector, std::size_t length, std::string_view name) {
  if (!may_be_equal(vector.shape(), {length}))
    fail("{} must have {} elements, but is {}", name, length, to_string(vector));
  return with_checked_shape(vector, {length}, fmt::format("the shapes that {} has and needs", name));
}

std::vector<int> resized_axes(const OnnxNode& n) {
  const int rank = rank_of(n[0]);
  return n.has("axes") ? checked_axes(n.integers("axes"), rank) : axes_between(0, rank);
}

ResizedAxes axes_by_scales(const OnnxNode& n, const Output& given) {
  const std::vector<int> axes = resized_axes(n);
  const Output scales = cast<float>(vector_of_length(given, axes.size(), "scales"));
  const std::optional<Tensor> known = n.known().take(scales);
  ResizedAxes all;
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Output length = dim(n[0], axes[i]);
    if (known) {
      all.push_back({axes[i], resize_with_scale(length, known->values<float>()[i])});
      continue;
    }
    const Output each = stop_gradient(gather(scales, i));
    const Output scale =
        checked(each, logical_and(each > 0, each <= 0x1p30), "a scale must be above 0, and at most 2^30");
    const Output to = cast<double>(scale);
    all.push_back({axes[i], {length, cast<std::int64_t>(cast<float>(length) * scale), ones_like(to), to}});
  }
  return all;
}

ResizedAxes axes_by_sizes(const OnnxNode& n) {
  const std::vector<int> axes = resized_axes(n);
  const Output sizes = as_counts("sizes", vector_of_length(n[3], axes.size(), "sizes"), 1).output();
  ResizedAxes all;
  for (int i = 0; i < std::ssize(axes); ++i) all.push_back({axes[i], resize_to(dim(n[0], axes[i]), gather(sizes, i))});
  const int policy = choice(n, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == 0 || all.empty()) return all;
  // All axes take the smallest or largest scale. It is chosen in integers, so that known extents stay known.
  Output from = all[0].extents.length;
  Output to = all[0].extents.size;
  for (const ResizedAxis& each : all) {
    const Output excess = each.extents.size * from - to * each.extents.length;
    const Output is_chosen = minimum(maximum(policy == 1 ? 0 - excess : excess, 0), 1);
    from += is_chosen * (each.extents.length - from);
    to += is_chosen * (each.extents.size - to);
  }
  for (ResizedAxis& each : all) {
    const Output length = each.extents.length;
    each.extents = {length, floor_div(2 * length * to + from, maximum(2 * from, 1)), cast<double>(from),
                    cast<double>(to)};
  }
  return all;
}

enum class Coordinates { half_pixel, symmetric, pytorch, align_corners, asymmetric, for_nearest, cropped };

// The source position of each output element. Some modes use the new extent before it is rounded.
Output onnx_positions(const ResizedAxis& resized, Coordinates coordinates) {
  const AxisResize& axis = resized.extents;
  const Output length = cast<double>(axis.length);
  const Output exact_size = length * axis.to / axis.from;
  const auto centered = [&] { return source_positions(axis, ResizeCoordinates::half_pixel); };
  const auto corner_to_corner = [&](const Output& span) {
    return divide_no_nan(cast<double>(range(0, axis.size)) * span, exact_size - 1);
  };
  switch (coordinates) {
    case Coordinates::half_pixel:
      return centered();
    case Coordinates::symmetric:
      return centered() + length / 2 * (1 - cast<double>(axis.size) / exact_size);
    case Coordinates::pytorch:
      return where(axis.size > 1, centered(), 0);
    case Coordinates::align_corners:
      return corner_to_corner(length - 1);
    case Coordinates::asymmetric:
      return source_positions(axis, ResizeCoordinates::asymmetric);
    case Coordinates::for_nearest:
      return centered() + 0.5;
    case Coordinates::cropped:
      break;
  }
  const Output span = (resized.end - resized.start) * (length - 1);
  return resized.start * (length - 1) + where(axis.size > 1, corner_to_corner(span), span / 2);
}

enum class Rounding { half_down, half_up, down, up };

Output rounded(const Output& positions, Rounding rounding) {
  if (rounding == Rounding::half_down) return ceil(positions - 0.5);
  return rounding == Rounding::up ? ceil(positions) : positions + (rounding == Rounding::half_up ? 0.5 : 0);
}

// True if the axis certainly stays as it is.
bool is_kept(const OnnxNode& n, const ResizedAxis& each, Coordinates coordinates, Rounding rounding) {
  const std::vector<Extent>& size = type_of(each.extents.size).values;
  if (size.empty() || !(size[0] == type_of(n[0]).shape[each.axis])) return false;
  const auto is = [&](const Output& value, double number) {
    const std::optional<Tensor> known = n.known().take(value);
    return known && known->item<double>() == number;
  };
  // A symbolic extent is unchanged only for a scale of 1, but a known one may be rounded back to itself.
  if (size[0].is_known() && !is(each.extents.to - each.extents.from, 0)) return false;
  if (coordinates == Coordinates::for_nearest) return rounding == Rounding::half_down || rounding == Rounding::down;
  return coordinates != Coordinates::cropped || (is(each.start, 0) && is(each.end, 1));
}

Output resize_axes(const OnnxNode& n, ResizedAxes axes, Coordinates coordinates, Rounding rounding) {
  const auto method = static_cast<ResizeMethod>(choice(n, "mode", {"nearest", "linear", "cubic"}));
  const ResizeFilter filter = {method, n.number("cubic_coeff_a", -0.75), n.flag("antialias"),
                               n.flag("exclude_outside")};
  const bool is_nearest = method == ResizeMethod::nearest;
  std::erase_if(axes, [&](const ResizedAxis& each) {
    return is_kept(n, each, coordinates, is_nearest ? rounding : Rounding::up);
  });
  std::ranges::sort(axes, std::greater(), &ResizedAxis::axis);
  const DType dtype = n[0].dtype();
  const int rank = rank_of(n[0]);
  const bool has_channels = rank > 2 && !axes.empty() && axes.back().axis > 1;
  Output y = has_channels ? channels_last(n[0]) : n[0];
  if (!is_nearest && !is_float(dtype)) y = cast<double>(y);
  std::optional<Output> is_outside;
  for (const ResizedAxis& each : axes) {
    const int axis = each.axis - (has_channels ? 1 : 0);
    const Output positions = onnx_positions(each, coordinates);
    y = resample(y, axis, taps_around(is_nearest ? rounded(positions, rounding) : positions, each.extents, filter));
    if (coordinates != Coordinates::cropped) continue;
    Output is_beyond = logical_or(positions<0, positions> cast<double>(each.extents.length - 1));
    for (int later = axis + 1; later < rank; ++later) is_beyond = expand_dims(is_beyond, -1);
    is_outside = is_outside ? logical_or(*is_outside, is_beyond) : is_beyond;
  }
  if (is_outside) {
    const Output filler = Input(n.number("extrapolation_value", 0)).output_in(n.graph(), DType::float64);
    y = where(*is_outside, cast(filler, y.dtype()), y);
  }
  if (y.dtype() != dtype) y = cast(round(dtype == DType::uint8 ? clip_by_value(y, 0, 255) : y), dtype);
  return has_channels ? channels_first(y) : y;
}

Output import_resize(OnnxNode& n) {
  if (has_elements(n, 2) == has_elements(n, 3)) fail("it needs either scales or sizes");
  ResizedAxes axes = has_elements(n, 2) ? axes_by_scales(n, n[2]) : axes_by_sizes(n);
  const auto coordinates =
      static_cast<Coordinates>(choice(n, "coordinate_transformation_mode",
                                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  if (coordinates == Coordinates::cropped) {
    const Output region = stop_gradient(cast<double>(vector_of_length(n[1], 2 * axes.size(), "roi")));
    for (int i = 0; i < std::ssize(axes); ++i) {
      axes[i].start = gather(region, i);
      axes[i].end = gather(region, i + std::ssize(axes));
    }
  }
  const int rounding = choice(n, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  return resize_axes(n, axes, coordinates, static_cast<Rounding>(rounding));
}

Output import_upsample(OnnxNode& n) {
  const Output scales = n.has("scales") ? n.graph().constant(n.numbers("scales")) : n[1];
  return resize_axes(n, axes_by_scales(n, scales), Coordinates::asymmetric, Rounding::down);
}

// Opset 10 does not say where Resize samples.
constexpr Adapter resizing_table[] = {
    {"Resize", import_resize, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode",
     11},
    {"Upsample", import_upsample, 2, "mode scales"},
};

}  // namespace

Adapters resizing_adapters() { return resizing_table; }

}  // namespace symgrad::detail::onnx_import
