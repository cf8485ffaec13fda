// Ops on TensorFlow's sparse tensors, which are a matrix of coordinates, a value for each of its rows, and a shape.
#include <algorithm>
#include <cstring>
#include <utility>

#include "../../op_table.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// Checks the coordinates, which are input 0, against the shape.
Extents sparse_shape(InferContext& c, int input) {
  c.require_rank(0, 2);
  const Extents shape = c.extents(input);
  c.same(c.shape(0)[1], shape.size(), "the number of coordinates and the rank");
  return shape;
}

template <class Context>
Extents resolved_shape(Context& c) {
  Extent total = 1;
  for (int axis = 0; axis < c.ints(1).size(); ++axis) total = total * c.ints(1)[axis];
  Extents shape;
  for (int axis = 0; axis < c.ints(2).size(); ++axis) shape.push_back(c.ints(2)[axis]);
  Extent* wildcard = std::ranges::find(shape, Extent(-1));
  if (wildcard != shape.end()) {
    *wildcard = 1;
    *wildcard = floor_div(total, product(shape));
  }
  return shape;
}

void infer_sparse_reshape(InferContext& c) {
  const Extent have = product(sparse_shape(c, 1));
  c.require_rank(2, 1);
  const Extents shape = resolved_shape(c);
  if (std::ranges::any_of(shape, [](Extent extent) { return known_less(extent, 0); })) {
    c.fail("only one extent of the new shape may be negative, and it must be -1");
  }
  c.same(have, product(shape), "the sizes of the old and the new shape");
  c.set(0, {c.shape(0)[0], shape.size()});
  c.set(1, {shape.size()});
  if (!c.dependence().is_dynamic) c.set_values(1, [&](int axis) { return shape[axis]; });
}

void prepare_sparse_reshape(PrepareContext& c) {
  Dims from;
  for (int axis = 0; axis < c.ints(1).size(); ++axis) from.push_back(c.ints(1)[axis].value());
  const Dims to = to_shape(resolved_shape(c)).dims();
  c.serial(5, [=](const Task& task) { std::ranges::copy(to, task.output<int64_t>(1)); });
  c.for_ranges(c.shape(0)[0], 20, [=](const Task& task, int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      int64_t place = 0;
      for (int axis = 0; axis < from.size(); ++axis) {
        const int64_t index = task.input<int64_t>(0)[i * from.size() + axis];
        if (index < 0 || index >= from[axis]) {
          task.fail("input_indices[{}, {}] = {} is not in [0, {})", i, axis, index, from[axis]);
        }
        place = place * from[axis] + index;
      }
      for (int axis = to.size() - 1; axis >= 0; place /= to[axis--]) {
        task.output<int64_t>(0)[i * to.size() + axis] = place % to[axis];
      }
    }
  });
}

Extent entries_with_empty_rows(InferContext& c, Extent entries, const Extents& shape) {
  if (entries == 0) return shape[0];
  const auto* coordinates = reinterpret_cast<const int64_t*>(c.data(0));
  if (coordinates == nullptr || !shape[0].is_known()) return Extent::symbol();
  std::vector<int64_t> rows(entries.value());
  for (int64_t i = 0; i < entries.value(); ++i) {
    rows[i] = coordinates[i * shape.size()];
    if (rows[i] < 0 || rows[i] >= shape[0].value()) {
      c.fail("indices[{}, 0] = {} is not in [0, {})", i, rows[i], shape[0].value());
    }
  }
  std::ranges::sort(rows);
  return shape[0] + std::ssize(std::ranges::unique(rows));
}

void infer_fill_empty_rows(InferContext& c) {
  const Extents shape = sparse_shape(c, 2);
  if (shape.empty()) c.fail("a scalar has no rows");
  c.require_rank(1, 1);
  c.require_rank(3, 0);
  const Extent entries = c.same(c.shape(0)[0], c.shape(1)[0], "the numbers of indices and values");
  const Extent filled = entries_with_empty_rows(c, entries, shape);
  c.set(0, {filled, shape.size()});
  c.set(1, {filled});
  c.set(2, {shape[0]});
  c.set(3, {entries});
}

// A counting sort by row.
void prepare_fill_empty_rows(PrepareContext& c) {
  const int64_t entries = c.shape(0)[0];
  const int64_t rank = c.shape(0)[1];
  const int64_t rows = c.output_shape(2)[0];
  const int64_t size = size_of(c.dtype(1));
  const int64_t places = c.workspace(byte_size(DType::int64, {rows}));
  c.serial(10 * static_cast<double>(entries + rows), [=](const Task& task) {
    const auto* from = task.input<int64_t>(0);
    auto* to = task.output<int64_t>(0);
    auto* next = task.workspace<int64_t>(places);
    std::fill_n(next, rows, 0);
    for (int64_t i = 0; i < entries; ++i) ++next[from[i * rank]];
    for (int64_t row = 0, start = 0; row < rows; ++row) {
      const int64_t count = std::exchange(next[row], start);
      task.output<bool>(2)[row] = count == 0;
      if (count == 0) {
        std::fill_n(to + start * rank, rank, 0);
        to[start * rank] = row;
        std::memcpy(task.output(1) + start * size, task.input(3), size);
      }
      start += std::max<int64_t>(count, 1);
    }
    for (int64_t i = 0; i < entries; ++i) {
      const int64_t place = task.output<int64_t>(3)[i] = next[from[i * rank]]++;
      std::copy_n(from + i * rank, rank, to + place * rank);
      std::memcpy(task.output(1) + place * size, task.input(1) + i * size, size);
    }
  });
}

}  // namespace

void add_sparse_tensor_ops(OpTable& ops) {
  static const OpDef reshape = {
      .name = "SparseReshape",
      .signature =
          "input_indices: int64, input_shape: int64, new_shape: int64 -> output_indices: int64, "
          "output_shape: int64",
      .infer = infer_sparse_reshape,
      .prepare = prepare_sparse_reshape};
  static const OpDef fill_empty_rows = {
      .name = "SparseFillEmptyRows",
      .signature =
          "indices: int64, values: T, dense_shape: int64, default_value: T -> output_indices: int64, "
          "output_values: T, empty_row_indicator: bool, reverse_index_map: int64",
      .infer = infer_fill_empty_rows,
      .prepare = prepare_fill_empty_rows};
  ops.add(reshape);
  ops.add(fill_empty_rows);
}

}  // namespace symgrad::detail
