#include "scatter.hpp"

#include <algorithm>
#include <bit>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../../autodiff/tensor/hash.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "../segment/segment.hpp"
#include "../state/slice_write.hpp"
#include "dims.hpp"
#include "fill.hpp"
#include "gather.hpp"
#include "gradient_ops.hpp"
#include "slice.hpp"
#include "slice_finder.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

Dims extents_in(const Ints& values) {
  Dims extents;
  for (int axis = 0; axis < values.size(); ++axis) extents.push_back(values[axis].value());
  return extents;
}

bool lower_slice_numbers(LowerContext& c) {
  if (!c.to.is_small(c.input(0)) || c.output_shape(0).elements() > costs::most_small_elements ||
      c.node_data().dependence.is_dynamic)
    return false;
  const Dims whole = extents_in(c.ints(1));
  const SliceFinder finder(c, 0, whole);
  loops::Builder& code = c.to.code;
  List<Ref> numbers;
  for (int64_t entry = 0; entry < finder.count(); ++entry) {
    Ref number = code.index(0);
    const KernelValues::Starts starts = finder.lower(c, entry, finder.depth());
    for (int axis = 0; axis < finder.depth(); ++axis)
      number = code.add(code.multiply(number, c.to.number(whole[axis])), starts[axis]);
    numbers.push_back(code.from_index(number));
  }
  c.set(numbers);
  return true;
}

// Turns coordinates into row-major slice numbers, for expansions. It takes a scatter's updates only to check their
// shape, which the reshapes around it would not do.
const OpDef& slice_numbers_op() {
  const auto infer = [](InferContext& c) {
    const Extents whole = c.extents(1);
    if (c.inputs() > 2) check_updates(c, 0, 2, whole);
    c.set(0, Extents(c.shape(0).begin(), c.shape(0).end() - 1));
  };
  const auto prepare = [](PrepareContext& c) {
    const SliceFinder finder(c, 0, extents_in(c.ints(1)));
    c.for_ranges(finder.count(), 1 + finder.depth(), [=](const Task& task, int64_t first, int64_t last) {
      finder.for_each(task, first, last, [out = task.output<int64_t>(0)](int64_t i, int64_t n) { out[i] = n; });
    });
  };
  static const OpDef op = {.name = "SliceNumbers",
                           .signature = "indices: Tindices, shape: Tshape, updates: list(T) -> numbers: int64",
                           .infer = infer,
                           .prepare = prepare,
                           .shape_only_inputs = 1 << 2,
                           .engine = Engine{.lower = lower_slice_numbers}};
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
  prepare_first_input(c);
  const SliceFinder finder(c, 1, c.shape(0).dims());
  const int64_t bytes = product(c.shape(0), finder.depth(), c.shape(0).rank()) * size_of(c.dtype(0));
  // Nanoseconds for each update: its index, and its bytes.
  c.serial(static_cast<double>(finder.count()) * (5 + 0.05 * static_cast<double>(bytes)), [=](const Task& task) {
    finder.for_each(task, 0, finder.count(), [bytes, from = task.input(2), to = task.output(0)](int64_t i, int64_t n) {
      // A copy of a constant size is inlined.
      bytes == 4 ? std::copy_n(from + i * 4, 4, to + n * 4) : std::copy_n(from + i * bytes, bytes, to + n * bytes);
    });
  });
}

bool lower_scatter_update(LowerContext& c) {
  const SliceFinder finder(c, 1, c.shape(0).dims());
  Dims slice = c.shape(0).dims();
  std::fill_n(slice.begin(), finder.depth(), 1);
  if (!c.to.is_small(c.input(1)) || c.shape(0).elements() == 0 || !is_worth_unrolling(finder.count(), Shape::of(slice)))
    return false;
  const int64_t width = Shape::of(slice).elements();
  const KernelValues::Id updates = c.to.reshaped(c.input(2), {finder.count(), width});
  const KernelValues::Id output = c.updated();
  for (int64_t entry = 0; entry < finder.count(); ++entry) {
    const KernelValues::Id row = c.to.read(updates, {c.to.code.index(entry), c.to.code.index(0)}, {1, width});
    c.to.write(output, finder.lower(c, entry, slice.size()), c.to.reshaped(row, Shape::of(slice)));
  }
  return true;
}

Output scatter_update_as_write(const Node& node) {
  const Outputs inputs = node.inputs();
  const Output numbers = apply_op(slice_numbers_op(), {inputs[1], shape_of(inputs[0]), inputs[2]})[0];
  return assign_slices(inputs[0], depth_of(inputs[1]), numbers, inputs[2]);
}

// Finds the last writes with a flag for each slice. It is used where that takes no more memory than a hash table.
void prepare_is_last_by_flags(PrepareContext& c, const SliceFinder& finder) {
  const int64_t flags = c.workspace(finder.slices());
  const int64_t numbers = c.workspace(finder.count() * size_of(DType::int64));
  c.serial(3 * static_cast<double>(finder.count()), [=](const Task& task) {
    auto* is_free = task.workspace<bool>(flags);
    auto* places = task.workspace<int64_t>(numbers);
    auto* is_last = task.output<bool>(0);
    std::fill_n(is_free, finder.slices(), true);
    finder.for_each(task, 0, finder.count(), [=](int64_t i, int64_t n) { places[i] = n; });
    for (int64_t i = finder.count() - 1; i >= 0; --i) is_last[i] = std::exchange(is_free[places[i]], false);
  });
}

// Goes through the entries backwards, so the first to insert a slice into the hash table is the last to write it.
void prepare_is_last_update(PrepareContext& c) {
  const SliceFinder finder(c, 0, extents_in(c.ints(1)));
  const auto slots = static_cast<int64_t>(std::bit_ceil<std::uint64_t>(2 * finder.count()));
  if (finder.slices() <= 8 * slots) return prepare_is_last_by_flags(c, finder);
  const int64_t table = c.workspace(slots * size_of(DType::int64));
  c.serial(10 * static_cast<double>(finder.count()), [=](const Task& task) {
    auto* places = task.workspace<int64_t>(table);
    std::fill_n(places, slots, -1);
    for (int64_t entry = finder.count() - 1; entry >= 0; --entry) {
      const int64_t place = finder.find(task, entry);
      std::uint64_t slot = mix(place) & (slots - 1);
      while (places[slot] >= 0 && places[slot] != place) slot = (slot + 1) & (slots - 1);
      task.output<bool>(0)[entry] = std::exchange(places[slot], place) < 0;
    }
  });
}

// Scatters each update's own number, and reads it back: those that are still there were written last.
Outputs expand_is_last_update(const Node& node) {
  const Output indices = node.inputs()[0];
  const Output zero = Input(0).output_in(indices.graph(), DType::int64);
  const Output numbers = numbered(zero, dims_of(indices, 0, indices.shape().rank() - 1));
  const Output blank = fill(block(node.inputs()[1], {0}, {depth_of(indices)}), zero);
  return {equal(gather_nd(scatter_update(blank, indices, numbers), indices), numbers)};
}

const OpDef& is_last_update_op() {
  static const OpDef op = {.name = "IsLastUpdate",
                           .signature = "indices: Tindices, shape: int64 -> is_last: bool; Tindices: index",
                           .infer = slice_numbers_op().infer,
                           .prepare = prepare_is_last_update,
                           .expand = expand_is_last_update};
  return op;
}

// TensorFlow reads a vector of indices as several places, so one place is given as a matrix of one row.
Inputs places_and_updates(const Output& places, const Input& updates, std::optional<DType> dtype = {}) {
  if (places.shape().rank() != 1) return {places, updates};
  return {expand_dims(places, 0), expand_dims(updates.output_in(places.graph(), dtype), 0)};
}

}  // namespace

const OpDef& gather_nd_op() {
  static const OpDef op = {.name = "GatherNd",
                           .signature = "params: Tparams, indices: Tindices -> output: Tparams; Tindices: index",
                           .infer = [](InferContext& c) { c.set(0, slices_shape(c, 1, c.shape(0))); },
                           .expand = expand_gather_nd};
  return op;
}

const OpDef& scatter_update_op() {
  static const OpDef op = {.name = "TensorScatterUpdate",
                           .signature = "tensor: T, indices: Tindices, updates: T -> output: T; Tindices: index",
                           .infer = infer_scatter_update,
                           .prepare = prepare_scatter_update,
                           .engine = Engine{.lower = lower_scatter_update,
                                            .updates_first_input = true,
                                            .as_write = scatter_update_as_write,
                                            .takes_short_floats = true}};
  return op;
}

Output numbered(const Output& first, const std::vector<Input>& extents) {
  return reshape(range(first, first + product_of(extents)), extents);
}

Output is_last_update(const Output& indices, const Output& shape) {
  return apply_op(is_last_update_op(), {indices, shape})[0];
}

void add_scatter_ops(OpTable& ops) {
  for (const OpDef* op : {&gather_nd_op(), &scatter_nd_op(), &scatter_update_op(), &is_last_update_op()}) ops.add(*op);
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
