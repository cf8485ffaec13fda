#include "reduction.hpp"

#include <algorithm>
#include <numeric>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../array/dims.hpp"
#include "../array/sink_transposes.hpp"
#include "../elementwise/elementwise.hpp"
#include "sum_rules.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

constexpr double element_cost = 0.06;
constexpr int64_t strip = 256;  // The columns that one call reduces.

// One bit for each axis that `axes` names.
template <class List>
unsigned axis_mask(const List& axes, int rank) {
  unsigned mask = 0;
  for (int i = 0; i < static_cast<int>(axes.size()); ++i) mask |= 1U << (axes[i].value() + rank) % rank;
  return mask;
}

void infer_reduction(InferContext& c) {
  if (c.rank(1) > 1) c.fail("the axes must be a scalar or a vector");
  unsigned mask = 0;
  for (const int64_t entry : c.fixed_ints(1)) {
    const int axis = c.axis(entry, c.rank(0));
    if ((mask >> axis & 1) != 0) c.fail("axis {} is named twice", axis);
    mask |= 1U << axis;
  }
  Extents shape;
  for (int axis = 0; axis < c.rank(0); ++axis) {
    const bool is_reduced = (mask >> axis & 1) != 0;
    if (!is_reduced || c.attr<bool>("keep_dims")) shape.push_back(is_reduced ? 1 : c.shape(0)[axis]);
  }
  c.set(0, shape);
}

/// The node's input, its output, or a place in its workspace.
struct Place {
  static constexpr int64_t operand = -1;
  int64_t offset = operand;

  const std::byte* read(const Task& task) const { return offset == operand ? task.input(0) : task.workspace(offset); }
  std::byte* write(const Task& task) const { return offset == operand ? task.output(0) : task.workspace(offset); }
};

/// Reduces the middle axis of [outer, length, inner].
struct Pass {
  int64_t outer, length, inner;
};

// With several `chunks`, each is reduced by itself, and the result is [outer, chunks, inner].
void add_stage(PrepareContext& c, ReduceLoops loops, Pass p, int64_t chunks, Place from, Place to) {
  const int64_t size = size_of(c.dtype(0));
  const int64_t length = ceil_div(p.length, chunks);
  if (p.inner == 1 && chunks == 1) {
    c.for_ranges(p.outer, 1 + element_cost * static_cast<double>(length),
                 [=](const Task& task, int64_t first, int64_t last) {
                   loops.rows(to.write(task) + first * size, from.read(task) + first * length * size, last - first,
                              length, length);
                 });
    return;
  }
  const int64_t strips = ceil_div(p.inner, strip);
  const double cost = 10 + element_cost * static_cast<double>(length * std::clamp<int64_t>(p.inner, 4, strip));
  c.for_ranges(p.outer * chunks * strips, cost, [=](const Task& task, int64_t first, int64_t last) {
    for (int64_t item = first; item < last; ++item) {
      const int64_t column = item % strips * strip;
      const int64_t start = std::min(item / strips % chunks * length, p.length);
      const int64_t outer = item / strips / chunks;
      loops.columns(to.write(task) + (item / strips * p.inner + column) * size,
                    from.read(task) + ((outer * p.length + start) * p.inner + column) * size,
                    std::min(strip, p.inner - column), std::min(length, p.length - start), p.inner);
    }
  });
}

void add_pass(PrepareContext& c, ReduceLoops loops, Pass p, Place from, Place to) {
  // A long reduction with few results is cut into chunks, so that threads can share it.
  constexpr int64_t chunk_elements = 1 << 16;
  constexpr int64_t wanted_tasks = 64;
  const int64_t independent = std::max<int64_t>(1, p.outer * ceil_div(p.inner, strip));
  const int64_t chunks = std::min(p.length * std::min(p.inner, strip) / chunk_elements, wanted_tasks / independent);
  if (chunks < 2) return add_stage(c, loops, p, 1, from, to);
  const Place partials = {c.workspace(p.outer * chunks * p.inner * size_of(c.dtype(0)))};
  add_stage(c, loops, p, chunks, from, partials);
  add_stage(c, loops, {p.outer, chunks, p.inner}, 1, partials, to);
}

void prepare_reduction(PrepareContext& c, Reducer reducer) {
  const ReduceLoops loops = kernels<ReduceKernels>().loops(reducer, c.dtype(0));
  const unsigned mask = axis_mask(c.ints(1), c.shape(0).rank());
  // Adjacent axes that are all kept, or all reduced, merge into one. So `runs` alternates: kept, reduced, kept and so
  // on.
  InlineVector<int64_t, 2 * max_internal_rank> runs = {1};
  for (int axis = 0; axis < c.shape(0).rank(); ++axis) {
    if (c.shape(0)[axis] == 1) continue;
    if ((mask >> axis & 1) == static_cast<unsigned>(runs.size() % 2)) runs.push_back(1);
    runs.back() *= c.shape(0)[axis];
  }
  if (runs.size() % 2 == 0) runs.push_back(1);
  if (runs.size() == 1) return prepare_copy(c, {c.dtype(0), c.shape(0), c.strides(0), c.strides(0)}, 0, 0);
  Place from;
  int64_t outer = 1;
  for (int run = 1; run < runs.size(); run += 2) {
    outer *= runs[run - 1];
    const int64_t inner = std::accumulate(runs.begin() + run + 1, runs.end(), int64_t{1}, std::multiplies<>());
    const Place to = run + 2 == runs.size() ? Place() : Place{c.workspace(outer * inner * size_of(c.dtype(0)))};
    add_pass(c, loops, {outer, runs[run], inner}, from, to);
    from = to;
  }
}

bool reduction_rows(RowContext& c, Reducer reducer) {
  if (!rows_of_first_input(c)) return false;
  if ((axis_mask(c.ints(1), c.shape(0).size()) & 1) == 0) return true;
  c.sum_outputs();
  return reducer == Reducer::sum;
}

// A negation moves out of a sum, where it costs less. It becomes 0 - sum, so that a sum of zero stays +0. A reduction
// over axes of extent 1 is only a reshape.
std::optional<Outputs> simplify_reduction(const SimplifyContext& c, Reducer reducer) {
  const Output x = c.node.inputs()[0];
  if (reducer == Reducer::sum && x.node().op_type() == "Neg") {
    const Inputs inputs = {x.node().inputs()[0], c.node.inputs()[1]};
    return Outputs{0 - apply_op(c.node.op(), inputs, Handles::node(c.node).attrs)[0]};
  }
  if (std::optional<Outputs> sunk = sink_transposes_of_reduction(c.node)) return sunk;
  const std::vector<int> axes = reduced_axes(c.node);
  if (!std::ranges::all_of(axes, [&](int axis) { return x.shape()[axis] == 1; })) {
    std::optional<Output> result = reducer == Reducer::sum ? take_factors_out(c.node) : std::nullopt;
    if (!result) result = reduce_last_axis_last(c.node);
    return result ? std::optional(Outputs{*result}) : std::nullopt;
  }
  if (c.node.attr<bool>("keep_dims")) return Outputs{x};
  std::vector<Input> extents = dims_of(x);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) extents.erase(extents.begin() + *axis);
  return Outputs{reshape(x, extents)};
}

}  // namespace

OpDef reduction_op(std::string name, Signature signature, Reducer reducer) {
  return {.name = std::move(name),
          .signature = std::move(signature),
          .attrs = {{"keep_dims", false}},
          .infer = infer_reduction,
          .prepare = [reducer](PrepareContext& c) { prepare_reduction(c, reducer); },
          .rows = [reducer](RowContext& c) { return reduction_rows(c, reducer); },
          .simplify = [reducer](const SimplifyContext& c) { return simplify_reduction(c, reducer); },
          .engine = Engine{.reducer = reducer, .never_fails = true}};
}

Output apply_reduction(const OpDef& op, const Input& x, const ReduceOptions& options) {
  return apply_op(op, {x, options.axes.for_rank(x.output().shape().rank())}, {{"keep_dims", options.keep_dims}})[0];
}

std::vector<int> reduced_axes(const Node& node) {
  const Outputs inputs = node.inputs();
  std::vector<int> axes = fixed_axes(inputs[1], inputs[0].shape().rank());
  std::ranges::sort(axes);
  return axes;
}

Output reduced_count(const Node& node) {
  const Output x = node.inputs()[0];
  std::vector<Input> extents;
  for (const int axis : reduced_axes(node)) extents.push_back(dims_of(x, axis, axis + 1)[0]);
  const DType dtype = is_float(x.dtype()) ? x.dtype() : DType::int64;
  return cast(product_of(extents).output_in(x.graph(), dtype), dtype);
}

Output with_reduced_axes(const Node& node, const Output& value) {
  if (node.attr<bool>("keep_dims")) return value;
  Output result = value;
  int leading = 0;  // Broadcasting supplies these by itself.
  for (const int axis : reduced_axes(node)) {
    if (axis == leading) {
      ++leading;
    } else {
      result = expand_dims(result, axis - leading);
    }
  }
  return result;
}

}  // namespace symgrad::detail
