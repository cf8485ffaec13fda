#include "scatter_reduce.hpp"

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "../order/sort.hpp"
#include "../reduce/gradient_ops.hpp"
#include "../segment/segment.hpp"
#include "dims.hpp"
#include "fill.hpp"
#include "gather.hpp"
#include "gradient_ops.hpp"
#include "join.hpp"
#include "scatter.hpp"
#include "slice_finder.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

template <class T>
void join_slices(const Task& task, ScatterReduction reduction, const SliceFinder& finder, int64_t width) {
  // Integers wrap around.
  using Wide = std::conditional_t<std::floating_point<T>, T, std::uint64_t>;
  const T* updates = task.input<T>(2);
  T* out = task.output<T>(0);
  const auto join = [&](const auto& function) {
    finder.for_each(task, 0, finder.count(), [=](int64_t entry, int64_t number) {
      T* slice = out + number * width;
      std::transform(slice, slice + width, updates + entry * width, slice, function);
    });
  };
  if (reduction == ScatterReduction::add) return join([](T a, T b) { return static_cast<T>(Wide(a) + Wide(b)); });
  if (reduction == ScatterReduction::multiply) return join([](T a, T b) { return static_cast<T>(Wide(a) * Wide(b)); });
  if (reduction == ScatterReduction::max) return join([](T a, T b) { return std::isnan(b) ? b : std::max(a, b); });
  join([](T a, T b) { return std::isnan(b) ? b : std::min(a, b); });
}

void prepare_scatter_reduce(PrepareContext& c, ScatterReduction reduction) {
  prepare_first_input(c);
  const SliceFinder finder(c, 1, c.shape(0).dims());
  const int64_t width = product(c.shape(0), finder.depth(), c.shape(0).rank());
  const auto join = with_arithmetic(
      c.dtype(0), []<class T>(T) { return &join_slices<std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>>; });
  c.serial(static_cast<double>(finder.count()) * (2 + 0.4 * static_cast<double>(width)),
           [=](const Task& task) { join(task, reduction, finder, width); });
}

// Sorts the input's slices and the updates by their target, so that each target has one segment that starts with the
// input's slice, and then reduces the segments.
Outputs expand_scatter_reduce(const Node& node, ScatterReduction reduction) {
  const Outputs in = node.inputs();
  if (reduction == ScatterReduction::add) return {in[0] + scatter_nd(in[1], in[2], shape_of(in[0]))};
  const auto depth = static_cast<int>(in[1].shape()[-1]);
  const Output zero = Input(0).output_in(node.graph(), DType::int64);
  const Input rows = product_of(dims_of(in[0], 0, depth));
  const Input width = product_of(dims_of(in[0], depth));
  const Input count = product_of(dims_of(in[1], 0, in[1].shape().rank() - 1));
  const Output own = range(zero, rows);
  const Output given = reshape(gather_nd(numbered(zero, dims_of(in[0], 0, depth)), in[1]), {count});
  const Output places = concat({own, given}, 0);
  const Output order = argsort(places);
  const Output runs = gather(places, order);
  const Output slices = gather(concat({reshape(in[0], {rows, width}), reshape(in[2], {count, width})}, 0), order);
  if (reduction != ScatterReduction::multiply)
    return {reshape((reduction == ScatterReduction::max ? segment_max : segment_min)(slices, runs), shape_of(in[0]))};
  const Output factors = is_float(slices.dtype()) ? slices : cast<double>(slices);
  const Output starts = expand_dims(order < rows, 1);
  const Output before = linear_recurrence(where(starts, 0, factors), where(starts, factors, 0), 0, false);
  const Output products = gather(where(starts, 1, before) * factors, searchsorted(runs, own, {.right = true}) - 1);
  return {reshape(cast(products, slices.dtype()), shape_of(in[0]))};
}

OpDef make_scatter_reduce(const char* name, ScatterReduction reduction) {
  return {.name = name,
          .signature = "tensor: T, indices: Tindices, updates: T -> output: T; T: number, Tindices: index",
          .infer = scatter_update_op().infer,
          .prepare = [reduction](PrepareContext& c) { prepare_scatter_reduce(c, reduction); },
          .expand = [reduction](const Node& node) { return expand_scatter_reduce(node, reduction); },
          .engine = Engine{.updates_first_input = true}};
}

const std::map<ScatterReduction, OpDef>& scatter_reduce_ops() {
  static const auto ops = [] {
    std::map<ScatterReduction, OpDef> all;
    for (const auto& [name, reduction] : {std::pair("TensorScatterAdd", ScatterReduction::add),
                                          {"TensorScatterMul", ScatterReduction::multiply},
                                          {"TensorScatterMax", ScatterReduction::max},
                                          {"TensorScatterMin", ScatterReduction::min}}) {
      all.emplace(reduction, make_scatter_reduce(name, reduction));
    }
    return all;
  }();
  return ops;
}

}  // namespace

Output scatter_reduce(const Output& x, const Output& indices, const Output& updates, ScatterReduction reduction) {
  if (reduction == ScatterReduction::replace) return scatter_update(x, indices, updates);
  // TensorFlow reads a vector of indices as several places.
  if (indices.shape().rank() == 1)
    return scatter_reduce(x, expand_dims(indices, 0), expand_dims(updates, 0), reduction);
  return apply_op(scatter_reduce_ops().at(reduction), {x, indices, updates})[0];
}

void add_scatter_reduce_ops(OpTable& ops) {
  for (const auto& [reduction, op] : scatter_reduce_ops()) ops.add(op);
}

}  // namespace symgrad::detail
