// Ops that resize, mirror and rearrange images.
#include "../../../autodiff/io/context.hpp"
#include "../../../ops/array/depth_to_space.hpp"
#include "../../../ops/array/fill.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/array/operands.hpp"
#include "../../../ops/array/slice.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/resample/pad_with.hpp"
#include "../../../ops/resample/resize_taps.hpp"
#include "composed_ops.hpp"

namespace symgrad::detail {
namespace {

// True for the second of the two words that the attr may be.
bool is_second_word(const proto::NodeDef& def, const std::string& name, std::string_view first,
                    std::string_view second) {
  const std::string word(require_attr(def, name, proto::AttrValue::kS).s());
  if (word != first && word != second)
    fail("the attr \"{}\" must be {} or {}, not {}", name, first, second, quote(word));
  return word == second;
}

const Output& checked_images(const Output& x) {
  if (x.shape().rank() != 4) fail("the images must have 4 axes, but are {}", to_string(x));
  return x;
}

Output height_and_width(const Output& size) {
  if (size.shape() != Shape{2}) fail("the size must have 2 elements, but is {}", to_string(size));
  return as_counts("the size", size, 1).output();
}

// TensorFlow finds positions in float32, which decides ties, and takes its cubic from a table with 1024 steps.
Taps tensorflow_taps(const proto::NodeDef& def, ResizeMethod method, const AxisResize& axis) {
  const bool aligns = flag_or(def, "align_corners", false);
  const bool is_centered = flag_or(def, "half_pixel_centers", false);
  if (aligns && is_centered) fail("align_corners and half_pixel_centers cannot both be true");
  const Output scale = aligns ? cast<float>(axis.length - 1) / cast<float>(maximum(axis.size - 1, 1))
                              : cast<float>(axis.length) / cast<float>(axis.size);
  Output positions = (cast<float>(range(0, axis.size)) + (is_centered ? 0.5 : 0)) * scale;
  if (method == ResizeMethod::nearest) return taps_around(cast<double>(positions) + (aligns ? 0.5 : 0), axis, {method});
  if (is_centered) positions -= 0.5;
  if (method == ResizeMethod::linear) return taps_around(positions, axis, {method});
  const ResizeFilter cubic = {.method = method, .cubic_a = is_centered ? -0.5 : -0.75, .excludes_outside = is_centered};
  return taps_around(round(positions * 1024) / 1024, axis, cubic);
}

Output resized_images(const proto::NodeDef& def, const Outputs& in, ResizeMethod method) {
  Output y = method == ResizeMethod::nearest ? checked_images(in[0]) : cast<float>(checked_images(in[0]));
  const Output size = height_and_width(in[1]);
  for (const int axis : {2, 1})
    y = resample(y, axis, tensorflow_taps(def, method, resize_to(dim(y, axis), gather(size, axis - 1))));
  return y;
}

// Input 1 is the original images or, for the nearest neighbour, their size.
Output resized_images_gradient(const proto::NodeDef& def, const Outputs& in, ResizeMethod method) {
  const bool has_size = method == ResizeMethod::nearest;
  const Output size = has_size ? height_and_width(in[1]) : slice(shape_of(checked_images(in[1])), {Slice{1, 3}});
  Output dx = cast(checked_images(in[0]), has_size ? in[0].dtype() : in[1].dtype());
  for (const int axis : {1, 2})
    dx = resample_transposed(dx, axis, tensorflow_taps(def, method, resize_to(gather(size, axis - 1), dim(dx, axis))));
  return dx;
}

Output mirrored(const proto::NodeDef& def, const Outputs& in, bool is_gradient) {
  const PadMode mode = is_second_word(def, "mode", "REFLECT", "SYMMETRIC") ? PadMode::symmetric : PadMode::reflect;
  return is_gradient ? padding_folded_back(in[0], in[1], mode) : pad_with(in[0], in[1], mode);
}

Output moved_blocks(const proto::NodeDef& def, const Outputs& in, bool to_space) {
  const std::int64_t block = require_attr(def, "block_size", proto::AttrValue::kI).i();
  const bool is_first = def.attr().contains("data_format") && is_second_word(def, "data_format", "NHWC", "NCHW");
  const Output x = is_first ? transpose(checked_images(in[0]), {0, 2, 3, 1}) : checked_images(in[0]);
  const Output y = to_space ? depth_to_space(x, block) : space_to_depth(x, block);
  return is_first ? transpose(y, {0, 3, 1, 2}) : y;
}

template <auto Build, auto Variant>
Outputs variant_of(const proto::NodeDef& def, const Outputs& in) {
  return {Build(def, in, Variant)};
}

}  // namespace

std::span<const ComposedOp> image_ops() {
  static constexpr auto ops = std::to_array<ComposedOp>({
      {"ResizeNearestNeighbor", 2, variant_of<resized_images, ResizeMethod::nearest>},
      {"ResizeBilinear", 2, variant_of<resized_images, ResizeMethod::linear>},
      {"ResizeBicubic", 2, variant_of<resized_images, ResizeMethod::cubic>},
      {"ResizeNearestNeighborGrad", 2, variant_of<resized_images_gradient, ResizeMethod::nearest>},
      {"ResizeBilinearGrad", 2, variant_of<resized_images_gradient, ResizeMethod::linear>},
      {"ResizeBicubicGrad", 2, variant_of<resized_images_gradient, ResizeMethod::cubic>},
      {"MirrorPad", 2, variant_of<mirrored, false>},
      {"MirrorPadGrad", 2, variant_of<mirrored, true>},
      {"DepthToSpace", 1, variant_of<moved_blocks, true>},
      {"SpaceToDepth", 1, variant_of<moved_blocks, false>},
  });
  return ops;
}

}  // namespace symgrad::detail
