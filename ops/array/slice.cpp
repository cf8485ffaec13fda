#include "slice.hpp"

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "gradient_ops.hpp"
#include "selection.hpp"
#include "sink_transposes.hpp"
#include "slice_forms.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

constexpr int most_subscripts = 32;  // TensorFlow's masks have 32 bits.

// Propagates the known elements of an integer vector through a slice, for shape arithmetic.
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

Selection checked_selection(InferContext& c, const Extents& shape) {
  for (int input = 1; input <= 3; ++input) {
    c.require_rank(input, 1);
    c.same(c.shape(input)[0], c.shape(1)[0], "the lengths of begin, end and strides");
  }
  const Bounds bounds = bounds_of(c);
  if (bounds.begin.size() > most_subscripts) c.fail("there are more than {} subscripts", most_subscripts);
  return select(c, shape, bounds);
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
  return rows_of_first_input(c) && planned_selection(c.node_data(), c.shape(0)).keeps_rows(c.shape(0));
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
  prepare_padded_copy(c, window, 4, strides);
}

bool strided_slice_grad_rows(RowContext& c) {
  c.split(4);
  return planned_selection(c.node_data(), c.output_shape()).keeps_rows(c.output_shape());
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
                           .simplify = [](const SimplifyContext& c) { return sink_transposes_by_axes(c.node, 2); },
                           .engine = Engine{.view = view_block, .is_part = true, .lower = lower_block}};
  return op;
}

const OpDef& reverse_op() {
  static const OpDef op = {.name = "ReverseV2",
                           .signature = "tensor: T, axis: Tidx -> output: T; Tidx: index",
                           .infer = infer_reverse,
                           .strided_inputs = true,
                           .rows = reversed_rows,
                           .simplify = sink_transposes_of_reverse,
                           .engine = Engine{.view = view_reversed, .is_part = true}};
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
                           .simplify = sink_transposes_of_slice,
                           .engine = Engine{.view = view_strided_slice, .is_part = true, .lower = lower_strided_slice}};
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
      .simplify = sink_transposes_of_slice_grad,
      .engine = Engine{.pieces = pieces_of_slice_grad,
                       .borders = borders_of_slice_grad,
                       .lower = lower_slice_grad,
                       .add_to = add_slice_grad_to,
                       .never_fails = true}};
  return op;
}

void add_slice_ops(OpTable& ops) {
  for (const OpDef* op : {&block_op(), &strided_slice_op(), &strided_slice_grad_op(), &reverse_op()}) ops.add(*op);
}

}  // namespace detail

Output Output::operator[](const Subscript& subscript) const { return (*this)[{subscript}]; }

Output Output::operator[](std::initializer_list<Subscript> subscripts) const {
  return slice(Input(*this, subscripts.size() > 0 ? subscripts.begin()->location() : Location()), subscripts);
}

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
    if (bound && bound->value()->shape().is_known() && bound->value()->shape().elements() != 1) {
      detail::fail("slice: a subscript must be a scalar, but has the shape {}. For several indices, use gather",
                   bound->value()->shape());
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
