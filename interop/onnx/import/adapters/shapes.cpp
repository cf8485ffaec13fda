// Ops that return shapes, or reshape, transpose or broadcast a tensor.
#include "../../../../ops/array/imported/imported.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

Output noted_as_extents(const OnnxNode& n, const Output& extents) {
  n.known().note_never_negative(extents);
  return extents;
}

Output import_shape(OnnxNode& n) {
  const std::int64_t rank = rank_of(n[0]);
  const auto bound = [&](std::string_view name, std::int64_t fallback) {
    const std::int64_t axis = std::clamp(n.integer(name, fallback), -rank, rank);
    return static_cast<int>(axis < 0 ? axis + rank : axis);
  };
  const int start = bound("start", 0);
  const std::vector<Input> extents = dims_of(n[0], start, std::max(start, bound("end", rank)));
  return noted_as_extents(n, ShapeInput(extents).output_in(n.graph()));
}

Output import_size(OnnxNode& n) {
  return noted_as_extents(n, product_of(dims_of(n[0])).output_in(n.graph(), DType::int64));
}

// A 0 copies the extent of the input, unless `allowzero` is set.
Output import_reshape(OnnxNode& n) {
  std::vector<Input> extents = n.elements(1);
  for (int axis = 0; axis < std::min<int>(std::ssize(extents), rank_of(n[0])) && !n.flag("allowzero"); ++axis) {
    const Output* computed = extents[axis].value();
    if (computed == nullptr) {
      if (extents[axis].constant(DType::int64).item<std::int64_t>() == 0)
        extents[axis] = dims_of(n[0], axis, axis + 1)[0];
    } else if (!n.known().is_never_negative(*computed)) {
      extents[axis] = where(equal(*computed, 0), dim(n[0], axis), *computed);
    }
  }
  return reshape(n[0], extents);
}

Output import_flatten(OnnxNode& n) {
  const int rank = rank_of(n[0]);
  const int axis = n.integer("axis", 1) == rank ? rank : checked_axis(n.integer("axis", 1), rank);
  return reshape(n[0], {product_of(dims_of(n[0], 0, axis)), product_of(dims_of(n[0], axis))});
}

Output import_squeeze(OnnxNode& n) {
  const std::vector<int> axes = checked_axes(n.attribute_or_input("axes", 1).value_or(Integers()), rank_of(n[0]));
  if (axes.empty() && !n[0].shape().is_known()) {
    fail(
        "it lists no axes, so its rank depends on the free extents of {}. Export with squeeze(dim), or fix the "
        "extents in ImportOptions::shapes",
        to_string(n[0]));
  }
  return squeeze(n[0], axes);
}

Output import_unsqueeze(OnnxNode& n) {
  const Integers listed = n.has("axes") ? n.integers("axes") : n.known_integers(1);
  if (std::ssize(listed) > max_rank) fail("it adds {} axes, but the limit for a rank is {}", listed.size(), max_rank);
  std::vector<int> axes = checked_axes(listed, rank_of(n[0]) + static_cast<int>(listed.size()));
  std::ranges::sort(axes);
  Output result = n[0];
  for (const int axis : axes) result = expand_dims(result, axis);
  return result;
}

// Unlike `broadcast_to`, Expand broadcasts both ways: an extent of 1 in the requested shape takes the input's.
Output import_expand(OnnxNode& n) {
  const Output own = ShapeInput(dims_of(n[0])).output_in(n.graph());
  const Output wanted = ShapeInput(n.elements(1)).output_in(n.graph());
  const Output both = apply_op(broadcast_args_op(), {own, wanted})[0];
  const auto is_result = [&](const Output& shape) { return type_of(shape).values == type_of(both).values; };
  if (is_result(own) && rank_of(n[0]) == both.shape()[0]) return n[0];
  return broadcast_to(n[0], is_result(wanted) ? wanted : n.known().folded(both));
}

Output import_transpose(OnnxNode& n) {
  const std::vector<int> order = checked_axes(n.integers("perm"), rank_of(n[0]));
  return rank_of(n[0]) == 0 ? n[0] : transpose(n[0], order);
}

Output import_identity(OnnxNode& n) {
  n.set(0, n.value(0));
  return {};
}

constexpr Adapter shape_table[] = {
    {"Expand", import_expand, 2},
    {"Flatten", import_flatten, 1, "axis"},
    {"Identity", import_identity},
    {"Reshape", import_reshape, 2, "allowzero"},
    {"Shape", import_shape, 1, "start end"},
    {"Size", import_size},
    {"Squeeze", import_squeeze, 2, "axes"},
    {"Transpose", import_transpose, 1, "perm"},
    {"Unsqueeze", import_unsqueeze, 2, "axes"},
};

}  // namespace

Adapters shape_adapters() { return shape_table; }

}  // namespace symgrad::detail::onnx_import
