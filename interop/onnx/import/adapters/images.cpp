// Padding, moving blocks of pixels, and the activations of mobile networks.
#include "../../../../ops/array/depth_to_space.hpp"
#include "../../../../ops/array/operands.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/elementwise/check.hpp"
#include "../../../../ops/nn/activations.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "../../../../ops/resample/pad_with.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

// The pads before and after axis 0, then axis 1 and so on, as int64 scalars.
Outputs pads_of_all_axes(const OnnxNode& n) {
  const int rank = rank_of(n[0]);
  const Integers listed = n.integers("pads");
  const std::vector<Input> pads = n.has("pads") ? std::vector<Input>(listed.begin(), listed.end()) : n.elements(1);
  const std::size_t count = n.has_input(3) ? n.elements(3).size() : rank;
  if (pads.size() != 2 * count) fail("it has {} pads for {} axes", pads.size(), count);
  const auto scalar = [&](const Input& number) { return number.output_in(n.graph(), DType::int64); };
  Outputs all(2 * static_cast<std::size_t>(rank), scalar(0));
  if (!n.has_input(3) || n.known().is_from_constants(n[3])) {
    const std::vector<int> axes = n.has_input(3) ? checked_axes(n.known_integers(3), rank) : axes_between(0, rank);
    for (std::size_t i = 0; i < pads.size(); ++i) all[2 * axes[i % count] + i / count] = scalar(pads[i]);
    return all;
  }
  const Output given = cast<std::int64_t>(n[3]);
  const Output axes =
      floor_mod(checked(given, logical_and(given >= -rank, given < rank), "an axis is out of range"), rank);
  for (int i = 0; i < 2 * rank; ++i) {
    const Output side = block(n[1], {count * (i % 2)}, {count});
    all[i] = reduce_sum(where(equal(axes, i / 2), side, 0));
  }
  return all;
}

// A negative pad crops. The reflect, edge and wrap modes pad the cropped tensor.
Output import_pad(OnnxNode& n) {
  const int mode = choice(n, "mode", {"constant", "reflect", "edge", "wrap"});
  const Outputs pads = pads_of_all_axes(n);
  if (pads.empty()) return n[0];
  std::vector<Input> added(pads.begin(), pads.end());
  std::vector<Input> removed(pads.size(), 0);
  bool crops = false;
  for (std::size_t i = 0; i < pads.size(); ++i) {
    if (n.known().is_never_negative(pads[i])) continue;
    added[i] = maximum(pads[i], 0);
    removed[i] = added[i] - pads[i];
    crops = true;
  }
  const auto cropped = [&](const Output& x) {
    if (!crops) return x;
    std::vector<Input> start;
    std::vector<Input> size;
    for (std::size_t i = 0; i < pads.size(); i += 2) {
      start.push_back(removed[i]);
      const Output rest = dim(x, static_cast<int>(i / 2)) - removed[i] - removed[i + 1];
      size.push_back(as_counts("the extents that the pads leave", rest, 0));
    }
    return block(x, start, size);
  };
  const Output paddings = n.known().folded(reshape(ShapeInput(added).output_in(n.graph()), {rank_of(n[0]), 2}));
  if (mode > 0)
    return pad_with(cropped(n[0]), paddings, std::array{PadMode::reflect, PadMode::edge, PadMode::circular}[mode - 1]);
  if (n.has_input(2) && n[2].shape().elements() != 0) return cropped(pad(n[0], paddings, n.scalar(2)));
  return cropped(n.has("value") ? pad(n[0], paddings, n.number("value")) : pad(n[0], paddings));
}

Output import_depth_to_space(OnnxNode& n) {
  const auto order = static_cast<DepthOrder>(choice(n, "mode", {"DCR", "CRD"}));
  return channels_first(depth_to_space(channels_last(n[0]), n.integer("blocksize"), order));
}

Output import_space_to_depth(OnnxNode& n) {
  return channels_first(space_to_depth(channels_last(n[0]), n.integer("blocksize")));
}

// PyTorch's 1/6 arrives as a float32, which would move the kinks.
Output import_hard_sigmoid(OnnxNode& n) {
  const double alpha = n.number("alpha", 0.2F);
  return hard_sigmoid(n[0], {alpha == 1.0F / 6 ? 1.0 / 6 : alpha, n.number("beta", 0.5)});
}

constexpr Adapter image_table[] = {
    {"DepthToSpace", import_depth_to_space, 1, "blocksize mode", 1},
    {"HardSigmoid", import_hard_sigmoid, 1, "alpha beta", 6},
    {"HardSwish", [](OnnxNode& n) { return hard_swish(n[0]); }},
    {"Mish", [](OnnxNode& n) { return mish(n[0]); }},
    {"PRelu", [](OnnxNode& n) { return prelu(n[0], n[1]); }, 2},
    {"Pad", import_pad, 4, "mode pads value", 2},
    {"SpaceToDepth", import_space_to_depth, 1, "blocksize", 1},
};

}  // namespace

Adapters image_adapters() { return image_table; }

}  // namespace symgrad::detail::onnx_import
