// Checks, the older forms of some ops, and others that take a few lines.
#include <algorithm>

#include "../../../autodiff/graph/body.hpp"
#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../autodiff/graph/reliance.hpp"
#include "../../../autodiff/io/context.hpp"
#include "../../../ops/array/along_axis.hpp"
#include "../../../ops/array/fill.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/array/pad.hpp"
#include "../../../ops/array/slice.hpp"
#include "../../../ops/control/block.hpp"
#include "../../../ops/elementwise/check.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/linalg/matmul.hpp"
#include "../../../ops/op_table.hpp"
#include "../../../ops/reduce/ranking.hpp"
#include "../dataflow/restructure.hpp"
#include "composed_ops.hpp"

namespace symgrad::detail {
namespace {

using Def = proto::NodeDef;

Outputs passed_on(const Def& /*def*/, const Outputs& in) { return in; }

Outputs check_numerics(const Def& def, const Outputs& in) {
  const std::string message = printable(require_attr(def, "message", proto::AttrValue::kS).s());
  return {checked(in[0], is_finite(in[0]), message + ": the value holds inf or NaN")};
}

Outputs ensure_shape(const Def& def, const Outputs& in) {
  const std::optional<Shape> shape = shape_from_proto(require_attr(def, "shape", proto::AttrValue::kShape).shape());
  if (!shape) return in;
  if (!may_be_equal(*shape, in[0].shape())) fail("{} must have the shape {}", to_string(in[0]), to_string(*shape));
  std::vector<Input> extents;
  for (int axis = 0; axis < shape->rank(); ++axis)
    extents.push_back((*shape)[axis] == any ? Input(dim(in[0], axis)) : Input((*shape)[axis]));
  return {with_checked_shape(in[0], extents, "the shape of the attr and that of the input")};
}

Outputs old_gather(const Def& /*def*/, const Outputs& in) { return {gather(in[0], in[1])}; }

Outputs old_concat(const Def& /*def*/, const Outputs& in) {
  if (in.size() < 2) throw DataLoss(fmt::format("the op cannot take {} inputs", in.size()));
  Outputs axis_last = in;
  std::rotate(axis_last.begin(), axis_last.begin() + 1, axis_last.end());
  return apply_op(*standard_ops().find("ConcatV2"), axis_last);
}

Outputs old_top_k(const Def& def, const Outputs& in) {
  const TopK top = top_k(in[0], require_attr(def, "k", proto::AttrValue::kI).i());
  return {top.values, top.indices};
}

Outputs batch_matmul(const Def& def, const Outputs& in) {
  const auto operand = [&](const Output& x) {
    if (x.shape().rank() < 2) fail("it needs 2 axes or more, not {}", to_string(x));
    return def.attr().contains("Tout") ? cast(x, dtype_attr(def, "Tout")) : x;
  };
  return {matmul(operand(in[0]), operand(in[1]), {flag_or(def, "adj_x", false), flag_or(def, "adj_y", false)})};
}

DType index_type(const Def& def, const std::string& attr) {
  return def.attr().contains(attr) ? dtype_attr(def, attr) : DType::int32;
}

Outputs shapes_of(const Def& def, const Outputs& in) {
  Outputs shapes;
  for (const Output& x : in) shapes.push_back(cast(shape_of(x), index_type(def, "out_type")));
  return shapes;
}

// The elements of a vector that must be known at import. Its callers compute lists of axes, which shape inference
// needs.
std::vector<std::int64_t> known_integers(const Output& vector) {
  const std::vector<Extent>& values = type_of(vector).values;
  const bool is_known = vector.shape() == Shape{std::ssize(values)} && std::ranges::all_of(values, &Extent::is_known);
  if (!is_index(vector.dtype()) || !is_known)
    fail("{} must be a few integers that the import can tell", to_string(vector));
  if (constant_of(vector) != nullptr) rely_on_elements(Handles::value(vector));
  std::vector<std::int64_t> integers;
  for (const Extent value : values) integers.push_back(value.value());
  return integers;
}

Output integer_vector(const std::vector<std::int64_t>& integers, const Graph& graph, DType dtype) {
  return cast(Input(integers).output_in(graph), dtype);
}

Outputs list_difference(const Def& def, const Outputs& in) {
  const std::vector<std::int64_t> all = known_integers(in[0]);
  const std::vector<std::int64_t> unwanted = known_integers(in[1]);
  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> places;
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    if (std::ranges::count(unwanted, all[i]) > 0) continue;
    kept.push_back(all[i]);
    places.push_back(i);
  }
  const Graph graph = in[0].graph();
  return {integer_vector(kept, graph, in[0].dtype()), integer_vector(places, graph, index_type(def, "out_idx"))};
}

Outputs inverse_permutation(const Def& /*def*/, const Outputs& in) {
  const std::vector<std::int64_t> order = known_integers(in[0]);
  std::vector<std::int64_t> inverse;
  for (std::int64_t i = 0; i < std::ssize(order); ++i) {
    inverse.push_back(std::ranges::find(order, i) - order.begin());
    if (inverse.back() == std::ssize(order)) fail("its input is no permutation, since it lacks {}", i);
  }
  return {integer_vector(inverse, in[0].graph(), in[0].dtype())};
}

// The axes along which each of two shapes is broadcast. A dynamic extent is assumed not to be, which is checked.
Outputs broadcast_axes(const Def& /*def*/, const Outputs& in) {
  const std::vector<Extent> shapes[] = {type_of(in[0]).values, type_of(in[1]).values};
  for (const int i : {0, 1}) {
    if (in[i].shape() != Shape{std::ssize(shapes[i])}) fail("{} must be the shape of a value", to_string(in[i]));
    if (constant_of(in[i]) != nullptr) rely_on_elements(Handles::value(in[i]));
  }
  const auto rank = std::max(std::ssize(shapes[0]), std::ssize(shapes[1]));
  std::vector<std::int64_t> axes[2];
  Outputs checks;
  for (std::int64_t axis = 0; shapes[0] != shapes[1] && axis < rank; ++axis) {
    Outputs extents;
    for (const int i : {0, 1}) {
      const std::int64_t place = axis - rank + std::ssize(shapes[i]);
      if (place < 0 || shapes[i][place] == 1) {
        axes[i].push_back(axis);
      } else {
        extents.push_back(gather(in[i], place));
      }
    }
    if (extents.size() < 2) continue;
    // The check is a shape rule, because those still run after the constant result has been folded.
    const Output line = broadcast_to(extents[0], {extents[0]});
    checks.push_back(with_checked_shape(line, {extents[1]}, "extents that are not known to be 1"));
  }
  const auto result = [&](int i) {
    return after(identity(integer_vector(axes[i], in[0].graph(), in[0].dtype())), checks);
  };
  return {result(0), result(1)};
}

// The inputs are an axis, and the shapes of the values that are joined along it.
Outputs concat_offsets(const Def& /*def*/, const Outputs& in) {
  if (in.size() < 2) throw DataLoss(fmt::format("the op cannot take {} inputs", in.size()));
  const Output rank = cast(dim(in[1], 0), in[1].dtype());
  const Output is_joined = equal(range(0, rank), floor_mod(cast(in[0], rank.dtype()), rank));
  Outputs offsets = {zeros_like(in[1])};
  for (std::size_t i = 1; i + 1 < in.size(); ++i) offsets.push_back(offsets.back() + where(is_joined, in[i], 0));
  return offsets;
}

Outputs local_response_norm(const Def& def, const Outputs& in) {
  constexpr std::int64_t most_radius = 256;  // Each neighbour takes two nodes.
  const std::int64_t radius = integer_or(def, "depth_radius", 5);
  if (radius < 0 || radius > most_radius) fail("the attr \"depth_radius\" must be from 0 to {}", most_radius);
  const Output padded = pad(square(in[0]), {{0, 0}, {0, 0}, {0, 0}, {radius, radius}});
  Output sum = slice(padded, {ellipsis, Slice{.start = 2 * radius}});
  for (std::int64_t first = 0; first < 2 * radius; ++first)
    sum += slice(padded, {ellipsis, Slice{first, first - 2 * radius}});
  return {in[0] * pow(float_or(def, "bias", 1) + float_or(def, "alpha", 1) * sum, -float_or(def, "beta", 0.5F))};
}

Outputs reverse_sequence(const Def& def, const Outputs& in) {
  const int rank = in[0].shape().rank();
  const std::int64_t time = require_attr(def, "seq_dim", proto::AttrValue::kI).i();
  const std::int64_t batch = integer_or(def, "batch_dim", 0);
  if (time == batch || std::min(time, batch) < 0 || std::max(time, batch) >= rank)
    fail("seq_dim and batch_dim must be two axes of {}", to_string(in[0]));
  const auto along = [&](const Output& vector, std::int64_t axis) {
    std::vector<Input> extents(rank, Input(1));
    extents[axis] = dim(in[0], static_cast<int>(axis));
    return reshape(vector, extents);
  };
  const Output steps = dim(in[0], static_cast<int>(time));
  const Output given = cast<std::int64_t>(in[1]);
  const Output fits = logical_and(given >= 0, given <= steps);
  const Output lengths = along(checked(given, fits, "a length is negative or longer than the sequence"), batch);
  const Output places = along(range(0, steps), time);
  return {taken_along(in[0], where(places < lengths, lengths - 1 - places, places), static_cast<int>(time))};
}

}  // namespace

std::span<const ComposedOp> small_ops() {
  static constexpr auto ops = std::to_array<ComposedOp>({
      {pass_op, ComposedOp::any_count, passed_on},
      {"BatchMatMul", 2, batch_matmul},
      {"BatchMatMulV3", 2, batch_matmul},
      {"BroadcastGradientArgs", 2, broadcast_axes, {"r0", "r1"}},
      {"CheckNumerics", 1, check_numerics},
      {"CheckNumericsV2", 1, check_numerics},
      {"Concat", ComposedOp::any_count, old_concat},
      {"ConcatOffset", ComposedOp::any_count, concat_offsets},
      {"EnsureShape", 1, ensure_shape},
      {"Gather", 2, old_gather},
      {"InvertPermutation", 1, inverse_permutation},
      {"LRN", 1, local_response_norm},
      {"ListDiff", 2, list_difference, {"out", "idx"}},
      {"PreventGradient", 1, passed_on},
      {"Print", 1, passed_on},
      {"ReverseSequence", 2, reverse_sequence},
      {"ShapeN", ComposedOp::any_count, shapes_of},
      {"Snapshot", 1, passed_on},
      {"TopK", 1, old_top_k, {"values", "indices"}},
  });
  return ops;
}

}  // namespace symgrad::detail
