#include "views.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/cpu/tiling.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../op_table.hpp"
#include "shape.hpp"
#include "sink_transposes.hpp"

namespace symgrad {
namespace detail {
namespace {

// A reshape can run on a range of rows if the row size of one shape is a multiple of the other's.
bool reshaping_rows(RowContext& c) {
  if (c.shape(0).empty() || c.output_shape().empty() || c.shape(0)[0] == 1) return false;
  const std::int64_t from = product(c.shape(0), 1).value();
  const std::int64_t to = product(c.output_shape(), 1).value();
  c.split(0);
  return c.shape(0)[0] == c.output_shape()[0] || (from > 0 && to > 0 && (from % to == 0 || to % from == 0));
}

std::optional<Outputs> skip_if_unchanged(const SimplifyContext& c) {
  const Output input = c.node.inputs()[0];
  return type_of(input).shape == type_of(c.node.outputs()[0]).shape ? std::optional(Outputs{input}) : std::nullopt;
}

// True if reshaping `from` into `to` cannot fail in a run. It could if it splits an unknown extent.
bool certainly_fits(const Extents& from, const Extents& to) {
  const auto is_given = [&](Extent extent) {
    for (const Extent* first = from.begin(); first != from.end(); ++first) {
      Extent joined = 1;
      for (const Extent* axis = first; axis != from.end(); ++axis) {
        joined = joined * *axis;
        if (joined == extent) return true;
      }
    }
    return extent.is_known();
  };
  return product(from) == product(to) && std::ranges::all_of(to, is_given);
}

// Gradient rules, `vmap` and exporters leave short chains of reshapes, which often end in the shape that they began
// with.
std::optional<Outputs> skip_if_undone(const SimplifyContext& c) {
  constexpr int longest_chain = 8;
  const NodeData* link = &Handles::node(c.node);
  const Extents& shape = link->outputs[0].shape;
  for (int i = 0; i < longest_chain && is_reshape(*link); ++i, link = link->inputs[0].node) {
    if (link->inputs[0].type().shape == shape) return Outputs{Handles::wrap(Handles::graph(c.node), link->inputs[0])};
    if (!certainly_fits(shape, link->inputs[0].type().shape)) break;
  }
  return {};
}

std::optional<Outputs> simplify_reshape(const SimplifyContext& c) {
  const std::optional<Outputs> undone = skip_if_undone(c);
  return undone ? undone : sink_transposes_of_reshape(c.node);
}

std::optional<Outputs> simplify_broadcast(const SimplifyContext& c) {
  const std::optional<Outputs> unchanged = skip_if_unchanged(c);
  return unchanged || !only_rearranges({&Handles::node(c.node)}) ? unchanged : sink_transposes_by_axes(c.node, 1);
}

Extents reshaped(InferContext& c) {
  c.require_rank(1, 1);
  const Ints wanted = c.ints(1);
  Extents shape;
  int wildcard = -1;
  for (int axis = 0; axis < wanted.size(); ++axis) {
    if (known_less(wanted[axis], -1)) c.fail("the shape has the negative extent {}", wanted[axis].value());
    if (wanted[axis] == -1 && std::exchange(wildcard, axis) >= 0) c.fail("only one extent of the shape may be -1");
    shape.push_back(wanted[axis] == -1 ? 1 : wanted[axis]);
  }
  Extent have = product(c.shape(0));
  Extent want = product(shape);
  if (wildcard >= 0 && want == 0) {  // As in TensorFlow, zeros on both sides cancel.
    const auto times_unless_zero = [](Extent total, Extent extent) { return extent == 0 ? total : total * extent; };
    if (known_less(0, have)) c.fail("{} elements do not fit a shape with a zero", have.value());
    have = std::accumulate(c.shape(0).begin(), c.shape(0).end(), Extent(1), times_unless_zero);
    want = std::accumulate(shape.begin(), shape.end(), Extent(1), times_unless_zero);
    shape[wildcard] = floor_div(have, want);
    return shape;
  }
  if (wildcard >= 0) shape[wildcard] = exact_div(have, want);
  want = product(shape);
  if (have.is_known() && want.is_known() && !(have == want)) {
    if (wildcard >= 0) shape[wildcard] = Extent::symbol();
    c.fail("{} elements do not fit the shape {}", have.value(), to_string(shape));
  }
  return shape;
}

Extents with_new_axis(InferContext& c) {
  const Dims axis = c.fixed_ints(1);
  if (axis.size() != 1) c.fail("dim must be one number");
  Extents shape = c.shape(0);
  shape.insert(c.axis(axis[0], shape.size() + 1), 1);
  return shape;
}

Extents squeezed(InferContext& c) {
  const auto& listed = c.attr<std::vector<std::int64_t>>("squeeze_dims");
  unsigned dropped = 0;
  for (const std::int64_t axis : listed) dropped |= 1U << c.axis(axis, c.rank(0));
  Extents shape;
  for (int axis = 0; axis < c.rank(0); ++axis) {
    const Extent extent = c.shape(0)[axis];
    if (listed.empty() && !extent.is_known()) c.fail("axis {} may or may not be 1; list the axes to drop", axis);
    if (listed.empty() ? !(extent == 1) : (dropped >> axis & 1) == 0) {
      shape.push_back(extent);
    } else if (extent.is_known() && extent.value() != 1) {
      c.fail("axis {} has extent {}, not 1", axis, extent.value());
    }
  }
  return shape;
}

void infer_broadcast_to(InferContext& c) {
  const Extents shape = c.extents(1);
  c.require_broadcast(c.shape(0), shape);
  c.set(0, shape);
}

void infer_transpose(InferContext& c) {
  c.require_rank(1, 1);
  const Dims permutation = c.fixed_ints(1);
  if (permutation.size() != c.rank(0)) c.fail("perm has {} axes, but x has {}", permutation.size(), c.rank(0));
  Extents shape;
  unsigned seen = 0;
  for (const std::int64_t entry : permutation) {
    const int axis = c.axis(entry, c.rank(0));
    if ((seen >> axis & 1) != 0) c.fail("perm names axis {} twice", axis);
    seen |= 1U << axis;
    shape.push_back(c.shape(0)[axis]);
  }
  c.set(0, shape);
}

void view_transposed(ViewContext& c) {
  const int rank = c.shape.rank();
  for (int axis = 0; axis < rank; ++axis) {
    c.output_strides[axis] = c.strides[static_cast<int>(c.ints(1)[axis].value() + rank) % rank];
  }
}

std::optional<Outputs> simplify_transpose(const SimplifyContext& c) {
  NodeData& node = Handles::node(c.node);
  const std::vector<int> permutation = permutation_of({&node}).value();
  if (!permutation_of(node.inputs[0]) && !std::ranges::is_sorted(permutation)) return {};
  return Outputs{transposed_once(c.node.inputs()[0], permutation)};
}

std::optional<Outputs> absorb_transposed(const Node& node, int input) {
  const Node maker = node.inputs()[input].node();
  if (input != 0 || maker.op().engine->transposed == nullptr) return {};
  const std::optional<Output> result =
      maker.op().engine->transposed(maker, permutation_of({&Handles::node(node)}).value());
  return result ? std::optional(Outputs{*result}) : std::nullopt;
}

// If a reshape only adds leading axes of extent 1, the producer of its input can write the other axes transposed.
std::optional<Output> transposed_through_reshape(const Node& node, const std::vector<int>& permutation) {
  const Shape from = node.inputs()[0].shape();
  const Shape to = node.outputs()[0].shape();
  const Node maker = node.inputs()[0].node();
  const int units = to.rank() - from.rank();
  if (maker.op().engine->transposed == nullptr || units <= 0 || !to.is_known() || to.elements() != from.elements() ||
      !std::equal(from.begin(), from.end(), to.begin() + units))
    return {};
  std::vector<int> order;
  Dims extents;
  for (const int axis : permutation) {
    if (axis >= units) order.push_back(axis - units);
    extents.push_back(to[axis]);
  }
  if (std::ranges::is_sorted(order)) return {};
  const std::optional<Output> turned = maker.op().engine->transposed(maker, order);
  return turned ? std::optional(reshape(*turned, Shape::of(extents))) : std::nullopt;
}

// An op that keeps its input's elements in their order. `shape` works out the new extents.
OpDef reshaping_op(std::string name, Signature signature, std::function<Extents(InferContext&)> shape,
                   Attrs attrs = {}) {
  const auto infer = [shape = std::move(shape)](InferContext& c) {
    c.set(0, shape(c));
    if (c.has_known_values(0)) c.set_values(0, [&](int i) { return c.known_value(0, i); });
  };
  return {.name = std::move(name),
          .signature = std::move(signature),
          .attrs = std::move(attrs),
          .infer = infer,
          .rows = reshaping_rows,
          .simplify = simplify_reshape,
          .engine = Engine{.view = [](ViewContext&) {}, .transposed = transposed_through_reshape}};
}

const OpDef& reshape_op() {
  static const OpDef op = reshaping_op("Reshape", "tensor: T, shape: Tshape -> output: T; Tshape: index", reshaped);
  return op;
}

const OpDef& expand_dims_op() {
  static const OpDef op = reshaping_op("ExpandDims", "input: T, dim: Tdim -> output: T; Tdim: index", with_new_axis);
  return op;
}

const OpDef& squeeze_op() {
  static const OpDef op =
      reshaping_op("Squeeze", "input: T -> output: T", squeezed, {{"squeeze_dims", std::vector<std::int64_t>()}});
  return op;
}

const OpDef& broadcast_to_op() {
  static const OpDef op = {.name = "BroadcastTo",
                           .signature = "input: T, shape: Tidx -> output: T; Tidx: index",
                           .infer = infer_broadcast_to,
                           .strided_inputs = true,
                           .rows = [](RowContext& c) { return c.split_unless_broadcast(0); },
                           .simplify = simplify_broadcast,
                           .engine = Engine{.view = [](ViewContext& c) {
                             c.output_strides = broadcast_strides(c.shape, c.strides, c.output_shape);
                           }}};
  return op;
}

const OpDef& transpose_op() {
  static const OpDef op = {.name = "Transpose",
                           .signature = "x: T, perm: Tperm -> y: T; Tperm: index",
                           .infer = infer_transpose,
                           .strided_inputs = true,
                           .rows = [](RowContext& c) { return rows_of_first_input(c) && c.ints(1)[0] == 0; },
                           .simplify = simplify_transpose,
                           .engine = Engine{.view = view_transposed, .absorb = absorb_transposed}};
  return op;
}

const OpDef& stop_gradient_op() {
  static const OpDef op = [] {
    OpDef identity = identity_op();
    identity.name = "StopGradient";
    return identity;
  }();
  return op;
}

}  // namespace

bool is_broadcast(Value value) { return value.node->op == &broadcast_to_op(); }

bool only_rearranges(Value value) {
  const OpDef* op = value.node->op;
  if (!op->engine->view) return false;
  const Extents& from = value.node->inputs[0].type().shape;
  const Extents& to = value.type().shape;
  if (is_broadcast(value)) {
    const auto fits = [](Extent a, Extent b) { return a == 1 || a == b; };
    return std::equal(from.begin(), from.end(), to.end() - from.size(), fits);
  }
  const bool keeps_elements =
      op == &reshape_op() || op == &expand_dims_op() || op == &squeeze_op() || op == &transpose_op();
  return keeps_elements && product(from) == product(to);
}

std::optional<std::vector<int>> permutation_of(Value value) {
  if (value.node->op != &transpose_op()) return {};
  const int rank = value.type().shape.size();
  std::vector<int> permutation;
  for (const Extent axis : value.node->inputs[1].type().values) {
    permutation.push_back(static_cast<int>(axis.value() + rank) % rank);
  }
  return permutation;
}

Output transposed_once(Output x, std::vector<int> permutation) {
  if (const std::optional<std::vector<int>> inner = permutation_of(Handles::value(x))) {
    for (int& axis : permutation) axis = (*inner)[axis];
    x = x.node().inputs()[0];
  }
  return std::ranges::is_sorted(permutation) ? x : transpose(x, permutation);
}

void add_view_ops(OpTable& ops) {
  for (const OpDef* op :
       {&reshape_op(), &expand_dims_op(), &squeeze_op(), &broadcast_to_op(), &transpose_op(), &stop_gradient_op()}) {
    ops.add(*op);
  }
}

}  // namespace detail

Output reshape(Input x, const ShapeInput& shape) {
  return apply_op(detail::reshape_op(), {x, shape.output_in(x.output().graph())})[0];
}

Output expand_dims(Input x, int axis) { return apply_op(detail::expand_dims_op(), {x, axis})[0]; }

Output squeeze(Input x, const std::vector<int>& axes) {
  return apply_op(detail::squeeze_op(), {x},
                  {{"squeeze_dims", std::vector<std::int64_t>(axes.begin(), axes.end())}})[0];
}

Output identity(Input x) { return apply_op(detail::identity_op(), {x})[0]; }

Output broadcast_to(Input x, const ShapeInput& shape) {
  return apply_op(detail::broadcast_to_op(), {x, shape.output_in(x.output().graph())})[0];
}

Output transpose(Input x, std::vector<int> permutation) {
  if (permutation.empty()) {
    permutation.resize(x.output().shape().rank());
    std::iota(permutation.rbegin(), permutation.rend(), 0);
  }
  return apply_op(detail::transpose_op(), {x, permutation})[0];
}

Output stop_gradient(Input x) { return apply_op(detail::stop_gradient_op(), {x})[0]; }

}  // namespace symgrad
