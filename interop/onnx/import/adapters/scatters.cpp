// Ops that read or write single elements or slices by their indices.
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/scatter.hpp"
#include "../../../../ops/array/scatter_reduce.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/elementwise/check.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

int axis_of_elements(const OnnxNode& n) {
  if (rank_of(n[1]) != rank_of(n[0])) fail("the indices {} need the rank of {}", to_string(n[1]), to_string(n[0]));
  return checked_axis(n.integer("axis", 0), rank_of(n[0]));
}

ScatterReduction reduction_of(const OnnxNode& n) {
  return static_cast<ScatterReduction>(choice(n, "reduction", {"none", "add", "mul", "max", "min"}));
}

// The indices do not broadcast: they cover the first elements of the other axes.
Output import_gather_elements(OnnxNode& n) {
  const int axis = axis_of_elements(n);
  Extents covered = type_of(n[1]).shape;
  covered[axis] = type_of(n[0]).shape[axis];
  if (covered == type_of(n[0]).shape) return take_along_axis(n[0], n[1], axis);
  std::vector<Input> extents = dims_of(n[1]);
  extents[axis] = dim(n[0], axis);
  return take_along_axis(block(n[0], Integers(extents.size()), extents), n[1], axis);
}

Output import_scatter_elements(OnnxNode& n) {
  const int axis = axis_of_elements(n);
  const Output updates = with_checked_shape(n[2], dims_of(n[1]), "the shapes of the indices and the updates");
  return put_elements(n[0], n[1], updates, axis, reduction_of(n));
}

// The coordinates in input 1, with negative ones wrapped. They index the axes from `first` on.
Output coordinates_from(const OnnxNode& n, int first) {
  const std::int64_t depth = rank_of(n[1]) == 0 ? any : n[1].shape()[-1];
  if (depth == any || first + depth > rank_of(n[0]))
    fail("the indices {} need a known last extent, of at most {}", to_string(n[1]), rank_of(n[0]) - first);
  if (n.known().is_never_negative(n[1])) return cast<std::int64_t>(n[1]);
  return counted_from_start(n[1], block(shape_of(n[0]), {first}, {depth}));
}

Output import_gather_nd(OnnxNode& n) {
  const std::int64_t batch = n.integer("batch_dims", 0);
  if (batch < 0 || batch >= std::min(rank_of(n[0]), rank_of(n[1]))) fail("batch_dims {} is out of range", batch);
  const int axes = static_cast<int>(batch);
  const Output given = coordinates_from(n, axes);
  if (axes == 0) return gather_nd(n[0], given);
  std::vector<Input> extents = dims_of(given);
  extents.back() = 1;
  Outputs coordinates;
  for (int axis = 0; axis < axes; ++axis) {
    std::vector<Input> column(rank_of(given) - axis, 1);
    column[0] = dim(n[0], axis);
    coordinates.push_back(broadcast_to(reshape(range(0, column[0]), column), extents));
  }
  coordinates.push_back(given);
  return gather_nd(n[0], concat(coordinates, -1));
}

// Writes each example's update along the axis, starting at that example's write index.
Output import_tensor_scatter(OnnxNode& n) {
  const int axis = checked_axis(n.integer("axis", -2), rank_of(n[0]));
  if (axis == 0) fail("the axis must not be that of the batch");
  std::vector<Input> extents = dims_of(n[0]);
  extents[axis] = dim(n[1], axis);
  const Output update = with_checked_shape(n[1], extents, "the shapes that the update needs and has");
  std::vector<Input> column(rank_of(n[0]), 1);
  column[axis] = extents[axis];
  Output places = reshape(range(0, extents[axis]), column);
  column[axis] = 1;
  column[0] = extents[0];
  if (n.has_input(2)) places += reshape(cast<std::int64_t>(n[2]), column);
  if (choice(n, "mode", {"linear", "circular"}) == 1) places = floor_mod(places, dim(n[0], axis));
  return put_along_axis(n[0], places, update, axis);
}

constexpr Adapter scatter_table[] = {
    {"GatherElements", import_gather_elements, 2, "axis"},
    {"GatherND", import_gather_nd, 2, "batch_dims"},
    {"Scatter", import_scatter_elements, 3, "axis"},
    {"ScatterElements", import_scatter_elements, 3, "axis reduction"},
    {"ScatterND", [](OnnxNode& n) { return scatter_reduce(n[0], coordinates_from(n, 0), n[2], reduction_of(n)); }, 3,
     "reduction"},
    {"TensorScatter", import_tensor_scatter, 3, "axis mode"},
};

}  // namespace

Adapters scatter_adapters() { return scatter_table; }

}  // namespace symgrad::detail::onnx_import
