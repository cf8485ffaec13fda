#include "scatter.hpp"

#include <algorithm>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "../segment/segment.hpp"
#include "dims.hpp"
#include "gather.hpp"
#include "indices.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

// The shape of the slices that input `indices` names in a value of shape `whole`.
Extents slices_shape(const InferContext& c, int indices, const Extents& whole) {
  c.require_rank_at_least(indices, 1);
  Extents shape = c.shape(indices);
  const Extent depth = shape.back();
  if (!depth.is_known()) c.fail("the last extent of indices must be known when the node is built");
  if (depth.value() > whole.size()) c.fail("{} coordinates are too many for rank {}", depth.value(), whole.size());
  shape.pop_back();
  shape.append(whole, static_cast<int>(depth.value()));
  return shape;
}

void check_updates(const InferContext& c, int indices, int updates, const Extents& whole) {
  c.same(c.shape(updates), slices_shape(c, indices, whole), "the shapes of the updates and of their places");
}

// Turns the coordinates in one input into row-major numbers of slices.
class SliceFinder {
 public:
  SliceFinder(const PrepareContext& c, int input, const Dims& whole)
      : limits_(whole.begin(), whole.begin() + c.shape(input)[-1]),
        count_(product(c.shape(input), 0, c.shape(input).rank() - 1)),
        input_(input),
        dtype_(c.dtype(input)) {}

  int64_t count() const { return count_; }
  int depth() const { return limits_.size(); }

  int64_t find(const Task& task, int64_t entry) const {
    int64_t number = 0;
    for (int axis = 0; axis < depth(); ++axis) {
      const int64_t index = index_at(task.input(input_), dtype_, entry * depth() + axis);
      if (index < 0 || index >= limits_[axis]) {
        task.fail("indices[{}, {}] = {} is not in [0, {})", entry, axis, index, limits_[axis]);
      }
      number = number * limits_[axis] + index;
    }
    return number;
  }

 private:
  Dims limits_;
  int64_t count_;
  int input_;
  DType dtype_;
};

// Only for expansions. It takes a scatter's updates to check their shape, which the reshapes around it would not.
const OpDef& slice_numbers_op() {
  const auto infer = [](InferContext& c) {
    const Extents whole = c.extents(1);
    if (c.inputs() > 2) check_updates(c, 0, 2, whole);
    c.set(0, Extents(c.shape(0).begin(), c.shape(0).end() - 1));
  };
  const auto prepare = [](PrepareContext& c) {
    Dims whole;
    for (int axis = 0; axis < c.ints(1).size(); ++axis) whole.push_back(c.ints(1)[axis].value());
    const SliceFinder finder(c, 0, whole);
    c.for_ranges(finder.count(), 1 + finder.depth(), [=](const Task& task, int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) task.output<int64_t>(0)[i] = finder.find(task, i);
    });
  };
  static const OpDef op = {.name = "SliceNumbers",
                           .signature = "indices: Tindices, shape: Tshape, updates: list(T) -> numbers: int64",
                           .infer = infer,
                           .prepare = prepare,
                           .shape_only_inputs = 1 << 2};
  return op;
}

int depth_of(const Output& indices) { return static_cast<int>(indices.shape()[-1]); }

Outputs expand_gather_nd(const Node& node) {
  const Output params = node.inputs()[0];
  const Output indices = node.inputs()[1];
  std::vector<Input> as_rows = dims_of(params, depth_of(indices));
  as_rows.insert(as_rows.begin(), product_of(dims_of(params, 0, depth_of(indices))));
  return {gather(reshape(params, as_rows), apply_op(slice_numbers_op(), {indices, shape_of(params)})[0])};
}

const OpDef& gather_nd_op() {
  static const OpDef op = {.name = "GatherNd",
                           .signature = "params: Tparams, indices: Tindices -> output: Tparams; Tindices: index",
                           .infer = [](InferContext& c) { c.set(0, slices_shape(c, 1, c.shape(0))); },
                           .expand = expand_gather_nd};
  return op;
}

void infer_scatter_nd(InferContext& c) {
  const Extents shape = c.extents(2);
  check_updates(c, 0, 1, shape);
  c.set(0, shape);
}

Outputs expand_scatter_nd(const Node& node) {
  const Outputs inputs = node.inputs();
  const Output numbers = apply_op(slice_numbers_op(), {inputs[0], inputs[2], inputs[1]})[0];
  std::vector<Input> outer;
  for (int axis = 0; axis < depth_of(inputs[0]); ++axis) outer.emplace_back(cast<int64_t>(gather(inputs[2], axis)));
  const DType dtype = inputs[1].dtype();
  const Output terms = dtype == DType::boolean ? cast<std::int32_t>(inputs[1]) : inputs[1];
  return {cast(reshape(unsorted_segment_sum(terms, numbers, product_of(outer)), inputs[2]), dtype)};
}

const OpDef& scatter_nd_op() {
  static const OpDef op = {.name = "ScatterNd",
                           .signature = "indices: Tindices, updates: T, shape: Tindices -> output: T; Tindices: index",
                           .infer = infer_scatter_nd,
                           .expand = expand_scatter_nd};
  return op;
}

void infer_scatter_update(InferContext& c) {
  check_updates(c, 1, 2, c.shape(0));
  c.set(0, c.shape(0));
}

void prepare_scatter_update(PrepareContext& c) {
  prepare_copy(c, {c.dtype(0), c.shape(0), c.strides(0), c.strides(0)}, 0, 0);
  const SliceFinder finder(c, 1, c.shape(0).dims());
  const int64_t bytes = product(c.shape(0), finder.depth(), c.shape(0).rank()) * size_of(c.dtype(0));
  c.serial(static_cast<double>(finder.count()) * (5 + 0.05 * static_cast<double>(bytes)), [=](const Task& task) {
    for (int64_t i = 0; i < finder.count(); ++i) {
      std::copy_n(task.input(2) + i * bytes, bytes, task.output(0) + finder.find(task, i) * bytes);
    }
  });
}

const OpDef& scatter_update_op() {
  static const OpDef op = {.name = "TensorScatterUpdate",
                           .signature = "tensor: T, indices: Tindices, updates: T -> output: T; Tindices: index",
                           .infer = infer_scatter_update,
                           .prepare = prepare_scatter_update};
  return op;
}

// TensorFlow reads a vector of indices as several places, so one place is given as a matrix of one row.
Inputs places_and_updates(const Output& places, const Input& updates, std::optional<DType> dtype = {}) {
  if (places.shape().rank() != 1) return {places, updates};
  return {expand_dims(places, 0), expand_dims(updates.output_in(places.graph(), dtype), 0)};
}

}  // namespace

void add_scatter_ops(OpTable& ops) {
  for (const OpDef* op : {&gather_nd_op(), &scatter_nd_op(), &scatter_update_op()}) ops.add(*op);
}

}  // namespace detail

Output gather_nd(Input params, Input indices) { return apply_op(detail::gather_nd_op(), {params, indices})[0]; }

Output scatter_nd(Input indices, Input updates, const ShapeInput& shape) {
  const Graph graph = Inputs{indices, updates}.graph();
  Output places = indices.output_in(graph);
  Output extents = shape.output_in(graph);
  if (detail::is_index(places.dtype()) && detail::is_index(extents.dtype()) && places.dtype() != extents.dtype()) {
    places = cast<std::int64_t>(places);  // The op wants one dtype for both.
    extents = cast<std::int64_t>(extents);
  }
  const Inputs parts = detail::places_and_updates(places, updates);
  return apply_op(detail::scatter_nd_op(), {parts[0], parts[1], extents})[0];
}

Output scatter_update(Input x, Input indices, Input updates) {
  const Graph graph = Inputs{x, indices, updates}.graph();
  const Inputs parts = detail::places_and_updates(indices.output_in(graph), updates, x.dtype());
  return apply_op(detail::scatter_update_op(), {x, parts[0], parts[1]})[0];
}

}  // namespace symgrad
