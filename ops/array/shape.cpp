#include "shape.hpp"

#include <algorithm>

#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/reliance.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "dims.hpp"
#include "gather.hpp"
#include "join.hpp"

namespace symgrad {
namespace detail {
namespace {

void infer_shape(InferContext& c) {
  c.set(0, {c.rank(0)});
  for (const Extent extent : c.shape(0)) {
    const bool is_narrow = c.attr<DType>("out_type") == DType::int32;
    if (is_narrow && known_less(INT32_MAX, extent)) c.fail("the extent {} does not fit int32", extent.value());
  }
  c.set_values(0, [&](int axis) { return c.shape(0)[axis]; });
}

void prepare_shape(PrepareContext& c) {
  with_index(c.output_dtype(0), [&]<class T>(T) {
    c.serial(5, [shape = c.shape(0)](const Task& task) { std::copy(shape.begin(), shape.end(), task.output<T>(0)); });
  });
}

struct ArgumentAxis {
  Output argument;
  int axis;
  Extent extent;
};

// The first few distinct unknown extents among the program's leading placeholders.
std::vector<ArgumentAxis> unknown_axes_of_arguments(GraphData& graph) {
  constexpr int most_arguments = 32;
  constexpr std::size_t most_axes = 6;
  std::vector<ArgumentAxis> axes;
  for (NodeData& node : graph.nodes) {
    if (node.op != &placeholder_op() || node.id == most_arguments) break;
    const Extents& shape = node.outputs[0].shape;
    for (int axis = 0; axis < shape.size() && axes.size() < most_axes; ++axis) {
      if (!shape[axis].is_known() && std::ranges::count(axes, shape[axis], &ArgumentAxis::extent) == 0)
        axes.push_back({Handles::wrap(graph, Value{&node}), axis, shape[axis]});
    }
  }
  return axes;
}

// Expresses `extent` as a constant times one of `axes`, or times the product of two, as for the tokens of a batch.
std::optional<Input> from_arguments(std::span<const ArgumentAxis> axes, Extent extent) {
  if (extent.is_known()) return extent.value();
  const auto is_multiple = [](Extent factor) { return known_less(0, factor) && known_less(factor, 1 << 24); };
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Extent rest = exact_div(extent, axes[i].extent);
    const auto first = [&] { return dim(axes[i].argument, axes[i].axis); };
    if (is_multiple(rest)) return product_of({first(), rest.value()});
    for (const ArgumentAxis& second : axes.first(i + 1)) {
      const Extent factor = exact_div(rest, second.extent);
      if (is_multiple(factor)) return product_of({first(), dim(second.argument, second.axis), factor.value()});
    }
  }
  return {};
}

// Reads the shape from the earliest value that has it, or from the program's arguments. The original input then loses a
// reader, and can be fused away.
std::optional<Outputs> simplify_shape(const SimplifyContext& c) {
  GraphData& graph = Handles::graph(c.node);
  const Value input = Handles::node(c.node).inputs[0];
  if (input.slot == 0 && input.node->same_shape != input && !input.node->same_shape.node->is_sealed)
    return apply_op(c.node.op(), {Handles::wrap(graph, input.node->same_shape)}, Handles::node(c.node).attrs);
  const Output result = c.node.outputs()[0];
  if (input.node->op == &placeholder_op() || result.dtype() != DType::int64 || result.shape().rank() == 0) return {};
  const std::vector<ArgumentAxis> axes = unknown_axes_of_arguments(graph);
  std::vector<Input> extents;
  for (const Extent extent : input.type().shape) {
    const std::optional<Input> found = from_arguments(axes, extent);
    if (!found) return {};
    extents.push_back(*found);
  }
  return Outputs{ShapeInput(extents).output_in(c.node.graph())};
}

const OpDef& shape_op() {
  static const OpDef op = {.name = "Shape",
                           .signature = "input: T -> output: out_type; out_type: index",
                           .attrs = {{"out_type", DType::int32}},
                           .infer = infer_shape,
                           .prepare = prepare_shape,
                           .simplify = simplify_shape,
                           .shape_only_inputs = 1,
                           .engine = Engine{.never_fails = true}};
  return op;
}

void infer_size(InferContext& c) {
  const Extent count = product(c.shape(0));
  if (c.attr<DType>("out_type") == DType::int32 && known_less(INT32_MAX, count)) {
    c.fail("the size {} does not fit int32", count.value());
  }
  c.set_values(0, [&](int) { return count; });
}

void prepare_size(PrepareContext& c) {
  with_index(c.output_dtype(0), [&]<class T>(T) {
    c.serial(5, [count = static_cast<T>(c.shape(0).elements())](const Task& task) { *task.output<T>(0) = count; });
  });
}

const OpDef& size_op() {
  static const OpDef op = {.name = "Size",
                           .signature = "input: T -> output: out_type; out_type: index",
                           .attrs = {{"out_type", DType::int32}},
                           .infer = infer_size,
                           .prepare = prepare_size,
                           .simplify = simplify_shape,
                           .shape_only_inputs = 1,
                           .engine = Engine{.never_fails = true}};
  return op;
}

const OpDef& rank_op() {
  const auto expand = [](const Node& node) {
    return Outputs{node.graph().constant(Tensor::scalar<std::int32_t>(node.inputs()[0].shape().rank()))};
  };
  static const OpDef op = {.name = "Rank",
                           .signature = "input: T -> output: int32",
                           .infer = [](InferContext& c) { c.set_values(0, [&](int) { return Extent(c.rank(0)); }); },
                           .expand = expand,
                           .shape_only_inputs = 1};
  return op;
}

}  // namespace

void add_shape_ops(OpTable& ops) {
  for (const OpDef* op : {&shape_op(), &size_op(), &rank_op()}) ops.add(*op);
}

std::vector<Input> dims_of(const Output& x, int first, int last) {
  const Shape shape = x.shape();
  if (last < 0) last = shape.rank();
  rely_on_extents(x, first, last);
  std::vector<Input> dims;
  for (int axis = first; axis < last; ++axis) {
    dims.push_back(shape[axis] == any ? Input(dim(x, axis)) : Input(shape[axis]));
  }
  return dims;
}

Input product_of(const std::vector<Input>& extents) {
  std::int64_t known = 1;
  std::optional<Output> unknown;
  for (const Input& extent : extents) {
    if (extent.value() != nullptr) {
      unknown = unknown ? *unknown * extent : *extent.value();
    } else {
      if (__builtin_mul_overflow(known, extent.constant(DType::int64).item<std::int64_t>(), &known))
        fail<ResourceExhausted>("a product of extents overflows");
    }
  }
  if (!unknown) return known;
  return known == 1 ? *unknown : *unknown * known;
}

std::vector<int> fixed_axes(const Output& vector, int rank) {
  std::vector<int> axes;
  for (const Extent axis : type_of(vector).values) axes.push_back(static_cast<int>(axis.value()));
  for (int& axis : axes) axis += axis < 0 ? rank : 0;
  return axes;
}

}  // namespace detail

Output ShapeInput::output_in(const Graph& graph) const {
  if (vector_) return *vector_;
  const auto is_number = [](const Input& extent) {
    return !extent.has_dtype() && extent.constant().shape().rank() == 0;
  };
  if (std::ranges::all_of(extents_, is_number)) {
    std::vector<std::int64_t> numbers;
    for (const Input& extent : extents_) numbers.push_back(extent.constant(DType::int64).item<std::int64_t>());
    return Graph(graph).constant(Tensor::from(numbers, {numbers.size()}));
  }
  Outputs scalars;
  for (const Input& extent : extents_) {
    const Output value = extent.output_in(graph, DType::int64);
    if (!detail::is_index(value.dtype())) detail::fail("an extent must be int32 or int64, not {}", to_string(value));
    scalars.push_back(cast<std::int64_t>(value));
  }
  return scalars.size() == 1 && scalars[0].shape().rank() == 1 ? scalars[0] : stack(scalars);
}

Output shape_of(Input x) {
  const Output value = x.output();
  if (const Shape shape = value.shape(); shape.is_known()) {
    detail::rely_on_extents(value, 0, shape.rank());
    return value.graph().constant(Tensor::from(std::vector<std::int64_t>(shape.begin(), shape.end()), {shape.rank()}));
  }
  return apply_op(detail::shape_op(), {value}, {{"out_type", DType::int64}})[0];
}

Output element_count(Input x) { return apply_op(detail::size_op(), {x}, {{"out_type", DType::int64}})[0]; }

Output dim(Input x, int axis) {
  const Output value = x.output();
  const Shape shape = value.shape();
  if (axis < -shape.rank() || axis >= shape.rank()) detail::fail("dim: {} has no axis {}", to_string(value), axis);
  if (axis < 0) axis += shape.rank();
  if (shape[axis] == any) return gather(shape_of(value), axis);
  detail::rely_on_extents(value, axis, axis + 1);
  return value.graph().constant(Tensor::scalar(shape[axis]));
}

}  // namespace symgrad
