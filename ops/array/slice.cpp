#include "slice.hpp"

#include <bit>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "copies.hpp"
#include "gradient_ops.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

constexpr int most_subscripts = 32;  // TensorFlow's masks have 32 bits.

// A view of a vector of known integers knows its own.
void pass_on_values(InferContext& c, Extent start, Extent step) {
  if (c.rank(0) != 1 || !c.has_known_values(0) || !start.is_known() || !step.is_known()) return;
  c.set_values(0, [&](int i) { return c.known_value(0, start.value() + i * step.value()); });
}

Ints one_per_axis(InferContext& c, int input) {
  c.require_rank(input, 1);
  const Ints values = c.ints(input);
  c.same(values.size(), c.rank(0), "the length of begin or size and the rank");
  return values;
}

void infer_block(InferContext& c) {
  const Ints begin = one_per_axis(c, 1);
  const Ints size = one_per_axis(c, 2);
  Extents shape;
  for (int axis = 0; axis < c.rank(0); ++axis) {
    const Extent rest = c.shape(0)[axis] - begin[axis];
    if (known_less(begin[axis], 0) || known_less(size[axis], -1) || known_less(rest, max(size[axis], 0))) {
      c.fail("begin {} and size {} do not fit axis {}, of extent {}", to_string(begin[axis]), to_string(size[axis]),
             axis, to_string(c.shape(0)[axis]));
    }
    shape.push_back(size[axis] == -1 ? rest : size[axis]);
  }
  c.set(0, shape);
  if (c.rank(0) == 1) pass_on_values(c, begin[0], 1);
}

void view_block(ViewContext& c) {
  c.output_strides = c.strides;
  for (int axis = 0; axis < c.shape.rank(); ++axis) c.offset += c.ints(1)[axis].value() * c.strides[axis];
}

bool block_rows(RowContext& c) {
  return rows_of_first_input(c) && c.ints(1)[0] == 0 && c.shape(0)[0] == c.output_shape()[0];
}

// What the subscripts of a StridedSlice pick along each axis of the input.
struct Selection {
  Extents starts, steps, extents;
  Dims sources;  // For each axis of the result, its axis of the input, or -1 for a new one.

  Extents shape() const {
    Extents result;
    for (const int64_t axis : sources) result.push_back(axis < 0 ? 1 : extents[static_cast<int>(axis)]);
    return result;
  }
  bool keeps_rows(const Extents& input) const {
    return !sources.empty() && sources[0] == 0 && starts[0] == 0 && steps[0] == 1 && extents[0] == input[0];
  }
  Window window() const { return {to_shape(starts).dims(), to_shape(steps).dims(), to_shape(extents).dims()}; }

  void add(Extent start, Extent step, Extent extent, bool is_kept) {
    if (is_kept) sources.push_back(starts.size());
    starts.push_back(extent == 0 ? 0 : start);
    steps.push_back(known_less(extent, 2) ? 1 : step);
    extents.push_back(extent);
  }

  // A bound that is absent reaches the end of the axis.
  void add_range(Extent extent, std::optional<Extent> begin, std::optional<Extent> end, Extent step) {
    if (!step.is_known() || !begin.value_or(0).is_known() || !end.value_or(0).is_known()) {
      return add(Extent::symbol(), step, Extent::symbol(), true);
    }
    const bool rises = step.value() > 0;
    const Extent low = rises ? 0 : -1;
    const Extent high = extent + low;
    const auto clamp = [&](Extent bound) {
      return bound == 0 && rises ? bound : bound.value() < 0 ? max(extent + bound, low) : min(bound, high);
    };
    const Extent first = begin ? clamp(*begin) : rises ? low : high;
    const Extent stop = end ? clamp(*end) : rises ? high : low;
    const Extent distance = rises ? stop - first : first - stop;
    const Extent span = distance == extent ? extent : max(distance, 0);
    const int64_t length = std::abs(step.value());
    add(first, step, length == 1 ? span : 0 - floor_div(0 - span, length), true);
  }
};

// Inputs 1 to 3 of both StridedSlice and its gradient.
struct Bounds {
  Ints begin, end, strides;
};

Selection select(const NodeContext& c, const Extents& shape, const Bounds& bounds) {
  const int count = bounds.begin.size();
  const auto mask = [&](const char* name) { return c.attr<std::uint64_t>(name) & ((std::uint64_t{1} << count) - 1); };
  const auto fail = [&](const std::string& cause) { throw_for_node(c.node_data(), cause); };
  const std::uint64_t ellipses = mask("ellipsis_mask");
  const std::uint64_t new_axes = mask("new_axis_mask") & ~ellipses;
  const int spare = shape.size() - (count - std::popcount(ellipses | new_axes));
  if (std::popcount(ellipses) > 1) fail("there may be only one ellipsis");
  if (spare < 0)
    fail(fmt::format("there are {} subscripts for a value of rank {}", shape.size() - spare, shape.size()));

  Selection result;
  const auto add_whole_axes = [&](int axes) {
    for (int i = 0; i < axes; ++i) result.add(0, 1, shape[result.starts.size()], true);
  };
  for (int i = 0; i < count; ++i) {
    const auto has = [i](std::uint64_t bits) { return (bits >> i & 1) != 0; };
    if (has(ellipses)) add_whole_axes(spare);
    if (has(new_axes)) result.sources.push_back(-1);
    if (has(ellipses | new_axes)) continue;
    const int axis = result.starts.size();
    const Extent begin = bounds.begin[i];
    if (bounds.strides[i] == 0) fail(fmt::format("the step on axis {} is 0", axis));
    if (!has(mask("shrink_axis_mask"))) {
      result.add_range(shape[axis], has(mask("begin_mask")) ? std::nullopt : std::optional(begin),
                       has(mask("end_mask")) ? std::nullopt : std::optional(bounds.end[i]), bounds.strides[i]);
      continue;
    }
    const Extent index = known_less(begin, 0) ? begin + shape[axis] : begin;
    if (known_less(index, 0) || known_less(shape[axis] - 1, index)) {
      fail(fmt::format("index {} is out of range for axis {}, of extent {}", to_string(begin), axis,
                       to_string(shape[axis])));
    }
    result.add(index, 1, 1, false);
  }
  add_whole_axes(shape.size() - result.starts.size());
  return result;
}

template <class Context>
Bounds bounds_of(Context& c) {
  return {c.ints(1), c.ints(2), c.ints(3)};
}

Selection checked_selection(InferContext& c, const Extents& shape) {
  for (int input = 1; input <= 3; ++input) {
    c.require_rank(input, 1);
    c.same(c.shape(input)[0], c.shape(1)[0], "the lengths of begin, end and strides");
  }
  const Bounds bounds = bounds_of(c);
  if (bounds.begin.size() > most_subscripts) c.fail("there are more than {} subscripts", most_subscripts);
  return select(c, shape, bounds);
}

// The selection from the types in the graph, as a row rule sees them.
Selection planned_selection(const RowContext& c, const Extents& shape) {
  const auto ints = [&](int input) {
    return Ints({&c.node_data().inputs[input].type(), nullptr}, static_cast<int>(c.shape(input)[0].value()),
                Extent::symbol());
  };
  return select(c, shape, {ints(1), ints(2), ints(3)});
}

void infer_strided_slice(InferContext& c) {
  const Selection selection = checked_selection(c, c.shape(0));
  c.set(0, selection.shape());
  if (c.rank(0) == 1) pass_on_values(c, selection.starts[0], selection.steps[0]);
}

void view_strided_slice(ViewContext& c) {
  const Selection selection = select(c, to_extents(c.shape), bounds_of(c));
  for (int axis = 0; axis < c.shape.rank(); ++axis) c.offset += selection.starts[axis].value() * c.strides[axis];
  for (int axis = 0; axis < selection.sources.size(); ++axis) {
    const auto source = static_cast<int>(selection.sources[axis]);
    if (source >= 0) c.output_strides[axis] = selection.steps[source].value() * c.strides[source];
  }
}

bool strided_slice_rows(RowContext& c) {
  return rows_of_first_input(c) && planned_selection(c, c.shape(0)).keeps_rows(c.shape(0));
}

void infer_strided_slice_grad(InferContext& c) {
  const Extents shape = c.extents(0);
  c.same(checked_selection(c, shape).shape(), c.shape(4), "the shapes of the slice and of dy");
  c.set(0, shape);
}

void prepare_strided_slice_grad(PrepareContext& c) {
  Extents whole = to_extents(c.output_shape(0));
  if (!whole.empty()) whole[0] = c.ints(0)[0];  // In a row phase the subscripts still refer to all rows.
  const Selection selection = select(c, whole, bounds_of(c));
  Window window = selection.window();
  Dims strides = Dims::filled(whole.size(), 0);
  for (int axis = 0; axis < selection.sources.size(); ++axis) {
    const auto source = static_cast<int>(selection.sources[axis]);
    if (source < 0) continue;
    strides[source] = c.strides(4)[axis];
    window.extents[source] = c.shape(4)[axis];
  }
  prepare_embedding(c, window, 4, strides);
}

bool strided_slice_grad_rows(RowContext& c) {
  c.split(4);
  return planned_selection(c, c.output_shape()).keeps_rows(c.output_shape());
}

Attrs slice_masks() {
  Attrs masks;
  for (const char* name : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    masks.push_back({name, int64_t{0}});
  }
  return masks;
}

void infer_reverse(InferContext& c) {
  c.require_rank(1, 1);
  const Ints axes = c.ints(1);
  unsigned seen = 0;
  for (int i = 0; i < axes.size(); ++i) {
    if (!axes[i].is_known()) continue;
    const int axis = c.axis(axes[i].value(), c.rank(0));
    if ((seen >> axis & 1) != 0) c.fail("axis {} is named twice", axis);
    seen |= 1U << axis;
  }
  c.set(0, c.shape(0));
  if (c.rank(0) == 1 && seen == 1) pass_on_values(c, c.shape(0)[0] - 1, -1);
}

void view_reversed(ViewContext& c) {
  c.output_strides = c.strides;
  for (int i = 0; i < c.ints(1).size(); ++i) {
    const int axis = static_cast<int>(c.ints(1)[i].value() + c.shape.rank()) % c.shape.rank();
    c.offset += (c.shape[axis] - 1) * c.strides[axis];
    c.output_strides[axis] = -c.strides[axis];
  }
}

bool reversed_rows(RowContext& c) {
  const auto spares_rows = [&](Extent axis) { return axis.is_known() && !(axis == 0 || axis == -c.shape(0).size()); };
  return rows_of_first_input(c) && std::ranges::all_of(c.ints(1), spares_rows);
}

const OpDef& block_op() {
  static const OpDef op = {.name = "Slice",
                           .signature = "input: T, begin: Index, size: Index -> output: T; Index: index",
                           .infer = infer_block,
                           .strided_inputs = true,
                           .rows = block_rows,
                           .engine = Engine{.view = view_block}};
  return op;
}

const OpDef& reverse_op() {
  static const OpDef op = {.name = "ReverseV2",
                           .signature = "tensor: T, axis: Tidx -> output: T; Tidx: index",
                           .infer = infer_reverse,
                           .strided_inputs = true,
                           .rows = reversed_rows,
                           .engine = Engine{.view = view_reversed}};
  return op;
}

}  // namespace

const OpDef& strided_slice_op() {
  static const OpDef op = {.name = "StridedSlice",
                           .signature = "input: T, begin: Index, end: Index, strides: Index -> output: T; Index: index",
                           .attrs = slice_masks(),
                           .infer = infer_strided_slice,
                           .strided_inputs = true,
                           .rows = strided_slice_rows,
                           .engine = Engine{.view = view_strided_slice}};
  return op;
}

const OpDef& strided_slice_grad_op() {
  static const OpDef op = {
      .name = "StridedSliceGrad",
      .signature = "shape: Index, begin: Index, end: Index, strides: Index, dy: T -> output: T; Index: index",
      .attrs = slice_masks(),
      .infer = infer_strided_slice_grad,
      .prepare = prepare_strided_slice_grad,
      .strided_inputs = true,
      .rows = strided_slice_grad_rows,
      .engine = Engine{.never_fails = true}};
  return op;
}

void add_slice_ops(OpTable& ops) {
  for (const OpDef* op : {&block_op(), &strided_slice_op(), &strided_slice_grad_op(), &reverse_op()}) ops.add(*op);
}

}  // namespace detail

Output slice(Input x, std::initializer_list<Subscript> subscripts) {
  return slice(std::move(x), std::vector(subscripts));
}

Output slice(Input x, const std::vector<Subscript>& subscripts) {
  using Kind = Subscript::Kind;
  const Graph graph = x.output().graph();
  if (std::ssize(subscripts) > detail::most_subscripts)
    detail::fail("slice: there are {} subscripts", subscripts.size());
  const auto scalar = [&](const std::optional<Input>& bound) {
    if (bound && bound->value() == nullptr) {
      return Input(bound->constant(DType::int64).item<std::int64_t>(x.location()), x.location());
    }
    return bound ? Input(*bound->value(), x.location()) : Input(0, x.location());
  };
  std::vector<Input> begin;
  std::vector<Input> end;
  std::vector<std::int64_t> steps;
  Attrs masks = detail::slice_masks();
  for (const Subscript& subscript : subscripts) {
    const Slice& bounds = subscript.bounds();
    const Kind kind = subscript.kind();
    const bool bits[] = {kind == Kind::slice && !bounds.start, kind == Kind::slice && !bounds.stop,
                         kind == Kind::ellipsis, kind == Kind::new_axis, kind == Kind::index};
    for (std::size_t i = 0; i < masks.size(); ++i) {
      std::get<std::int64_t>(masks[i].value) |= std::int64_t{bits[i]} << steps.size();
    }
    begin.push_back(scalar(bounds.start));
    end.push_back(scalar(bounds.stop));
    steps.push_back(bounds.step);
  }
  const Outputs vectors = {ShapeInput(begin).output_in(graph), ShapeInput(end).output_in(graph)};
  const Inputs inputs = {x, {vectors[0], x.location()}, {vectors[1], x.location()}, {steps, x.location()}};
  return apply_op(detail::strided_slice_op(), inputs, std::move(masks))[0];
}

Output block(Input x, const ShapeInput& begin, const ShapeInput& size) {
  const Graph graph = x.output().graph();
  return apply_op(detail::block_op(),
                  {x, cast<std::int64_t>(begin.output_in(graph)), cast<std::int64_t>(size.output_in(graph))})[0];
}

Output reverse(Input x, const std::vector<int>& axes) { return apply_op(detail::reverse_op(), {x, axes})[0]; }

}  // namespace symgrad
