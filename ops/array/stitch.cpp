// DynamicStitch, which interleaves the rows of several values.
#include <algorithm>
#include <cstring>

#include "../../autodiff/graph/node_data.hpp"
#include "../op_table.hpp"
#include "scatter.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

bool are_settled(const InferContext& c, int input) {
  return c.has_known_values(input) && std::ranges::all_of(c.type(input).values, &Extent::is_known);
}

// One more than the largest index in an input.
Extent rows_needed(InferContext& c, int input) {
  const Extent count = product(c.shape(input));
  if (count == 0) return 0;
  const bool is_settled = are_settled(c, input);
  const auto* data = is_settled ? nullptr : reinterpret_cast<const std::int32_t*>(c.data(input));
  if (!is_settled && data == nullptr) return Extent::symbol();
  int64_t rows = 0;
  for (int64_t i = 0; i < count.value(); ++i) {
    const int64_t index = is_settled ? c.known_value(input, i).value() : data[i];
    if (index < 0) c.fail("indices[{}][{}] = {} is negative", input, i, index);
    rows = std::max(rows, index + 1);
  }
  return rows;
}

void infer_stitch(InferContext& c) {
  const int parts = c.inputs() / 2;
  Extents shape;
  Extent rows = 0;
  bool is_settled = true;
  for (int k = 0; k < parts; ++k) {
    c.require_rank_at_least(parts + k, c.rank(k));
    const Extents& data = c.shape(parts + k);
    c.same(Extents(data.begin(), data.begin() + c.rank(k)), c.shape(k), "the first extents of data and indices");
    const Extents row(data.begin() + c.rank(k), data.end());
    shape = k == 0 ? row : c.same(shape, row, "the shapes of the rows");
    rows = max(rows, rows_needed(c, k));
    is_settled = is_settled && (are_settled(c, k) || product(c.shape(k)) == 0);
  }
  shape.insert(0, rows);
  c.set(0, shape);
  if (!is_settled || shape.size() > 1) return;
  c.set_values(0, [&](int row) {
    Extent value = 0;
    for (int k = 0; k < parts; ++k) {
      for (int64_t i = 0; i < std::ssize(c.type(k).values); ++i) {
        if (c.known_value(k, i) == row) value = c.known_value(parts + k, i);
      }
    }
    return value;
  });
}

void prepare_stitch(PrepareContext& c) {
  const Shape& shape = c.output_shape(0);
  if (shape.elements() == 0) return;
  const int parts = c.inputs() / 2;
  const int64_t total = byte_size(c.output_dtype(0), shape);
  const int64_t bytes = total / shape[0];
  const std::span<int64_t> counts = c.array<int64_t>(parts);
  for (int k = 0; k < parts; ++k) counts[k] = c.shape(k).elements();
  c.serial(0.1 * static_cast<double>(total), [=](const Task& task) {
    std::memset(task.output(0), 0, total);
    for (int k = 0; k < parts; ++k) {
      for (int64_t i = 0; i < counts[k]; ++i) {
        std::memcpy(task.output(0) + task.input<std::int32_t>(k)[i] * bytes, task.input(parts + k) + i * bytes, bytes);
      }
    }
  });
}

const OpDef& stitch_op() {
  static const OpDef op = {.name = "DynamicStitch",
                           .signature = "indices: N*int32, data: N*T -> merged: T",
                           .infer = infer_stitch,
                           .prepare = prepare_stitch};
  return op;
}

}  // namespace

void add_stitch_ops(OpTable& ops) { ops.add(stitch_op()); }

}  // namespace detail

Output dynamic_stitch(const Inputs& indices, const Inputs& data) {
  Inputs inputs = indices;
  for (const Input& part : data) inputs.push_back(part);
  const Graph graph = inputs.graph();
  if (indices.size() != data.size()) {
    detail::fail("dynamic_stitch has {} lists of indices for {} values", indices.size(), data.size());
  }
  return apply_op(graph, detail::stitch_op(), inputs)[0];
}

}  // namespace symgrad
