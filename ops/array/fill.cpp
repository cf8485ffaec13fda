#include "fill.hpp"

#include <array>
#include <cmath>

#include "../../autodiff/graph/core_ops.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "moved_axes.hpp"

namespace symgrad {
namespace detail {
namespace {

const OpDef& fill_op() {
  const auto infer = [](InferContext& c) {
    c.require_rank(1, 0);
    c.set(0, c.extents(0));
  };
  static const OpDef op = {
      .name = "Fill",
      .signature = "dims: index_type, value: T -> output: T; index_type: index",
      .infer = infer,
      .expand = [](const Node& node) { return Outputs{broadcast_to(node.inputs()[1], node.inputs()[0])}; }};
  return op;
}

OpDef uniform_like_op(const char* name, bool is_one) {
  const auto expand = [is_one](const Node& node) {
    const Output x = node.inputs()[0];
    const Input number = x.dtype() == DType::boolean ? Input(is_one) : Input(is_one ? 1 : 0);
    return Outputs{broadcast_to(number.output_like(x), shape_of(x))};
  };
  return {.name = name, .signature = "x: T -> y: T", .infer = same_as_input, .expand = expand, .shape_only_inputs = 1};
}

const OpDef& zeros_like_op() {
  static const OpDef op = uniform_like_op("ZerosLike", false);
  return op;
}

const OpDef& ones_like_op() {
  static const OpDef op = uniform_like_op("OnesLike", true);
  return op;
}

template <class T>
void check_range(InferContext& c, T start, T limit, T delta) {
  if (delta == 0) c.fail("delta must not be 0");
  if (delta > 0 ? start <= limit : start >= limit) return;
  c.fail("steps of {} do not lead from {} to {}", delta, start, limit);
}

void infer_integer_range(InferContext& c) {
  const Extent start = c.scalar(0);
  const Extent limit = c.scalar(1);
  const Extent delta = c.scalar(2);
  if (start.is_known() && limit.is_known() && delta.is_known())
    check_range(c, start.value(), limit.value(), delta.value());
  c.set(0, {delta == 1 ? limit - start : 0 - floor_div(start - limit, delta)});
  if (!c.dependence().is_dynamic) c.set_values(0, [&](int i) { return start + delta * i; });
}

template <class T>
void infer_float_range(InferContext& c) {
  const T* bounds[3];
  for (int i = 0; i < 3; ++i) {
    c.require_rank(i, 0);
    bounds[i] = reinterpret_cast<const T*>(c.data(i));
  }
  if (c.dependence().is_dynamic) return c.set(0, {Extent::symbol()});
  check_range(c, *bounds[0], *bounds[1], *bounds[2]);
  const T count = std::ceil(std::abs((*bounds[1] - *bounds[0]) / *bounds[2]));
  if (!(count < 0x1p62)) c.fail("the range has {} elements", count);
  c.set(0, {static_cast<std::int64_t>(count)});
}

void infer_range(InferContext& c) {
  if (!is_float(c.dtype(0))) return infer_integer_range(c);
  with_float(c.dtype(0), [&]<class T>(T) { infer_float_range<T>(c); });
}

void prepare_range(PrepareContext& c) {
  const auto add_stage = [&]<class T>(T, auto bound) {
    c.for_ranges(c.output_shape(0)[0], 0.5, [=](const Task& task, std::int64_t first, std::int64_t last) {
      const auto start = bound(task, 0);
      const auto delta = bound(task, 2);
      T* out = task.output<T>(0);
      for (std::int64_t i = first; i < last; ++i) out[i] = static_cast<T>(start + static_cast<T>(i) * delta);
    });
  };
  if (is_float(c.dtype(0))) {
    with_float(c.dtype(0),
               [&]<class T>(T) { add_stage(T{}, [](const Task& task, int i) { return *task.input<T>(i); }); });
    return;
  }
  const std::array bounds = {c.ints(0)[0].value(), c.ints(1)[0].value(), c.ints(2)[0].value()};
  with_index(c.dtype(0), [&]<class T>(T) { add_stage(T{}, [bounds](const Task&, int i) { return bounds[i]; }); });
}

const OpDef& range_op() {
  static const OpDef op = {
      .name = "Range",
      .signature = "start: Tidx, limit: Tidx, delta: Tidx -> output: Tidx; Tidx: float32|float64|index",
      .infer = infer_range,
      .prepare = prepare_range,
      .engine = Engine{.never_fails = true}};
  return op;
}

int one_hot_axis(const NodeContext& c, int rank) { return c.attr<int>("axis") == -1 ? rank : c.attr<int>("axis"); }

void infer_one_hot(InferContext& c) {
  const auto axis = c.attr<std::int64_t>("axis");
  if (axis < -1 || axis > c.rank(0)) c.fail("axis must be from -1 to {}, not {}", c.rank(0), axis);
  const Extent depth = c.scalar(1);
  if (known_less(depth, 0)) c.fail("depth must not be negative, but is {}", depth.value());
  c.require_rank(2, 0);
  c.require_rank(3, 0);
  Extents shape = c.shape(0);
  shape.insert(one_hot_axis(c, c.rank(0)), depth);
  c.set(0, shape);
}

// Expands into elementwise ops, which fuse with their readers.
Outputs expand_one_hot(const Node& node) {
  const Outputs inputs = node.inputs();
  const int rank = inputs[0].shape().rank();
  const int axis = one_hot_axis(NodeContext(Handles::node(node)), rank);
  const DType dtype = inputs[0].dtype() == DType::int64 ? DType::int64 : DType::int32;
  const Output classes = with_trailing_axes(range(0, cast(inputs[1], dtype)), rank - axis);
  return {where(equal(expand_dims(cast(inputs[0], dtype), axis), classes), inputs[2], inputs[3])};
}

const OpDef& one_hot_op() {
  static const OpDef op = {
      .name = "OneHot",
      .signature = "indices: TI, depth: int32, on_value: T, off_value: T -> output: T; TI: integer",
      .attrs = {{"axis", std::int64_t{-1}}},
      .infer = infer_one_hot,
      .expand = expand_one_hot};
  return op;
}

}  // namespace

void add_fill_ops(OpTable& ops) {
  for (const OpDef* op : {&fill_op(), &zeros_like_op(), &ones_like_op(), &range_op(), &one_hot_op()}) ops.add(*op);
}

}  // namespace detail

Output fill(const ShapeInput& shape, Input value) {
  return apply_op(detail::fill_op(), {shape.output_in(value.output().graph()), value})[0];
}

Output zeros_like(Input x) { return apply_op(detail::zeros_like_op(), {x})[0]; }

Output ones_like(Input x) { return apply_op(detail::ones_like_op(), {x})[0]; }

Output range(Input start, Input limit, Input delta) { return apply_op(detail::range_op(), {start, limit, delta})[0]; }

Output one_hot(Input indices, Input depth, Input on, Input off, int axis) {
  const Graph graph = Inputs{indices, depth, on, off}.graph();
  Output classes = depth.output_in(graph, DType::int32);
  if (classes.dtype() == DType::int64) classes = cast<std::int32_t>(classes);
  return apply_op(detail::one_hot_op(), {indices, classes, on, off}, {{"axis", std::int64_t{axis}}})[0];
}

}  // namespace symgrad
