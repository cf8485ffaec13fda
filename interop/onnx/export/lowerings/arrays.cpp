// Shapes, views, joins and slices.
#include <algorithm>

#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/pad.hpp"
#include "../../../../ops/array/selection.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

// As bounds of a slice, these reach past either end of any axis.
constexpr std::int64_t past_end = INT64_MAX;
constexpr std::int64_t before_start = -INT64_MAX;

Output lower_shape_or_size(const Call& c) {
  ValueType type = type_of(c.out);
  type.dtype = DType::int64;
  return cast(onnx_node(c.node.op_type(), c.in, {type})[0], c.out.dtype());
}

// Prefers a reshape, which can merge with its neighbours, if the target shape can be a constant.
Output add_or_drop_axes(const Call& c, const char* type, const Numbers& axes) {
  const Shape shape = c.out.shape();
  const bool is_simple = std::ranges::count(shape, any) <= 1 && std::ranges::count(shape, 0) == 0;
  return is_simple || axes.empty() ? reshape(c.in[0], shape) : c.onnx(type, {c.in[0], c.ints(axes)});
}

Output lower_concat(const Call& c) {
  const std::int64_t axis = c.axis(static_cast<int>(c.in.size()) - 1, rank_of(c.out));
  if (c.in.size() == 2) return c.in[0];
  return c.onnx("Concat", {c.in.begin(), c.in.end() - 1}, {{"axis", axis}});
}

Output lower_pack(const Call& c) {
  Outputs parts = c.in;
  for (Output& part : parts) part = expand_dims(part, c.node.attr<int>("axis"));
  return concat(parts, c.node.attr<int>("axis"));
}

Outputs split_into(const Call& c, const Output& sizes, int axis) {
  const std::vector<ValueType> types = Handles::node(c.node).outputs;
  return onnx_node("Split", {c.in[0], sizes}, types, {{"axis", std::int64_t{axis}}});
}

Outputs lower_equal_parts(const Call& c) {
  const int axis = c.axis(1, rank_of(c.out));
  const auto parts = c.node.attr<std::int64_t>("num_split");
  return split_into(c, dim(c.in[0], axis) / c.ints(Numbers(parts, parts)), axis);
}

Outputs lower_split_sizes(const Call& c) {
  const int axis = c.axis(2, rank_of(c.out));
  const Output sizes = as_int64(c.in[1]);
  return split_into(c, where(sizes < 0, dim(c.in[0], axis) - reduce_sum(sizes) - 1, sizes), axis);
}

Outputs lower_unpack(const Call& c) {
  Outputs slices;
  for (int i = 0; i < c.node.attr<int>("num"); ++i) slices.push_back(gather(c.in[0], i, c.node.attr<int>("axis")));
  return slices;
}

Output lower_pad(const Call& c) {
  if (type_of(c.in[0]).shape == type_of(c.out).shape) return c.in[0];
  Outputs in = c.in;
  Numbers befores_first;
  for (const int side : {0, 1}) {
    for (int axis = 0; axis < rank_of(c.out); ++axis) befores_first.push_back(2 * axis + side);
  }
  in[1] = gather(reshape(as_int64(in[1]), {-1}), befores_first);
  return c.onnx("Pad", in);
}

Output lower_band_part(const Call& c) {
  const Output above = range(0, dim(c.in[0], -1)) - expand_dims(range(0, dim(c.in[0], -2)), 1);
  const auto within = [](const Output& distance, const Output& count) {
    return distance <= where(count < 0, past_end, as_int64(count));
  };
  return where(logical_and(within(-above, c.in[1]), within(above, c.in[2])), c.in[0], zeros_of(c.in[0], {}));
}

Output lower_block(const Call& c) {
  if (type_of(c.in[0]).shape == type_of(c.out).shape) return c.in[0];
  const Output begin = as_int64(c.in[1]);
  const Output size = as_int64(c.in[2]);
  return c.onnx("Slice", {c.in[0], begin, where(size < 0, past_end, begin + size)});
}

Output lower_reverse(const Call& c) {
  const std::int64_t count = c.in[1].shape()[0];
  if (count == 0 || product(type_of(c.out).shape) == 0) return c.in[0];
  const Output last = c.ints(Numbers(count, -1));
  return c.onnx("Slice", {c.in[0], last, c.ints(Numbers(count, before_start)), as_int64(c.in[1]), last});
}

// The indices that a slice selects. It serves a step that is computed at run time, which few engines allow in a Slice.
Output indices_between(const Output& begin, const Output& end, const Output& step, const Output& extent) {
  const Output low = -as_int64(step < 0);
  const auto within = [&](const Output& bound) {
    return where(bound < 0, maximum(bound + extent, low), minimum(bound, extent + low));
  };
  return within(begin) + step * range(0, maximum(-floor_div(within(begin) - within(end), step), 0));
}

/// The subscripts of a StridedSlice or of its gradient, for each axis of the whole value.
class AxisSubscripts {
 public:
  AxisSubscripts(const Call& c, const Output& whole)
      : selection(planned_selection(Handles::node(c.node), type_of(whole).shape)),
        c_(c),
        whole_(type_of(whole).shape) {}

  bool is_index(int axis) const { return std::ranges::count(selection.sources, axis) == 0; }
  bool is_cut(int axis) const {
    const bool is_all = selection.extents[axis] == whole_[axis] && selection.steps[axis] == 1;
    return selection.subscripts[axis] >= 0 && (is_index(axis) || !is_all);
  }
  std::vector<int> new_axes() const {
    std::vector<int> axes;
    for (int axis = 0; axis < selection.sources.size(); ++axis) {
      if (selection.sources[axis] < 0) axes.push_back(axis);
    }
    return axes;
  }

  /// Applies the subscript of original axis `axis` to axis `place` of `x`. An index drops that axis.
  Output cut(const Output& x, int place, int axis) const {
    const std::int64_t number = selection.subscripts[axis];
    const auto given = [&](int input) { return gather(as_int64(c_.in[input]), number); };
    ValueType type = {x.dtype(), type_of(x).shape, rank_of(x) == 1 ? type_of(c_.out).values : std::vector<Extent>()};
    type.shape[place] = selection.extents[axis];
    if (is_index(axis)) {
      type.shape.erase(place);
      return onnx_node("Gather", {x, given(1)}, {type}, {{"axis", std::int64_t{place}}})[0];
    }
    const auto is_open = [&](const char* mask) { return (c_.node.attr<std::uint64_t>(mask) >> number & 1) != 0; };
    const Output rises = given(3) > 0;
    const Output begin = is_open("begin_mask") ? as_int64(rises) - 1 : given(1);
    Output end = is_open("end_mask") ? where(rises, Tensor::scalar(past_end), before_start) : given(2);
    const std::optional<std::int64_t> step = known_element(c_.in[3], static_cast<int>(number));
    if (!step) return gather(x, indices_between(begin, end, given(3), dim(x, place)), place);
    // Going backwards from before the start takes nothing, but ONNX would begin at element 0.
    if (*step < 0 && !is_open("begin_mask")) end = where(begin < -dim(x, place), 0, end);
    const Outputs inputs = {x, expand_dims(begin, 0), expand_dims(end, 0), c_.ints({place}), c_.ints({*step})};
    return onnx_node("Slice", inputs, {type})[0];
  }

  Selection selection;

 private:
  const Call& c_;
  Extents whole_;
};

Output lower_strided_slice(const Call& c) {
  const AxisSubscripts subscripts(c, c.in[0]);
  Output x = c.in[0];
  for (int axis = rank_of(x) - 1; axis >= 0; --axis) {
    if (subscripts.is_cut(axis)) x = subscripts.cut(x, axis, axis);
  }
  for (const int axis : subscripts.new_axes()) x = expand_dims(x, axis);
  return x;
}

Output lower_strided_slice_grad(const Call& c) {
  const AxisSubscripts subscripts(c, c.out);
  const Selection& selection = subscripts.selection;
  Output dy = subscripts.new_axes().empty() ? c.in[4] : squeeze(c.in[4], subscripts.new_axes());
  for (int axis = 0; axis < rank_of(c.out); ++axis) {
    if (subscripts.is_index(axis)) dy = expand_dims(dy, axis);
  }
  for (int axis = 0; axis < rank_of(c.out); ++axis) {
    if (!subscripts.is_cut(axis)) continue;
    const Output extent = gather(as_int64(c.in[0]), axis);
    std::vector<Input> shape = dims_of(dy);
    shape[axis] = extent;
    if (selection.starts[axis].is_known() && selection.steps[axis] == 1) {
      std::vector<Input> paddings(2 * shape.size(), 0);
      paddings[2 * std::size_t(axis)] = selection.starts[axis].value();
      paddings[2 * std::size_t(axis) + 1] = extent - dim(dy, axis) - selection.starts[axis].value();
      dy = pad(dy, reshape(ShapeInput(paddings).output_in(dy.graph()), {rank_of(dy), 2}));
      continue;
    }
    Output places = subscripts.cut(range(0, extent), 0, axis);
    for (int later = axis + 1; later < rank_of(dy); ++later) places = expand_dims(places, -1);
    dy = scatter_elements(zeros_of(dy, shape), places, dy, axis, "none");
  }
  return dy;
}

}  // namespace

std::span<const NamedLowering> array_lowerings() {
  using C = const Call&;
  static const NamedLowering table[] = {
      {"Shape", lower_shape_or_size},
      {"Size", lower_shape_or_size},
      {"ExpandDims", +[](C c) { return add_or_drop_axes(c, "Unsqueeze", {c.axis(1, rank_of(c.out))}); }},
      {"Squeeze", +[](C c) { return add_or_drop_axes(c, "Squeeze", c.node.attr<Numbers>("squeeze_dims")); }},
      {"ConcatV2", lower_concat},
      {"Pack", lower_pack},
      {"EqualParts", lower_equal_parts},
      {"SplitV", lower_split_sizes},
      {"Unpack", lower_unpack},
      {"Pad", lower_pad},
      {"PadV2", lower_pad},
      {"Tile", +[](C c) { return rank_of(c.out) == 0 ? c.in[0] : c.onnx("Tile", {c.in[0], as_int64(c.in[1])}); }},
      {"MatrixBandPart", lower_band_part},
      {"Range", "Range"},
      {"Slice", lower_block},
      {"ReverseV2", lower_reverse},
      {"StridedSlice", lower_strided_slice},
      {"StridedSliceGrad", lower_strided_slice_grad}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
