#include "sort.hpp"

#include <limits>

#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../array/gather.hpp"
#include "../array/operands.hpp"
#include "../array/shape.hpp"
#include "../elementwise/elementwise.hpp"
#include "../item_memory.hpp"
#include "../op_table.hpp"
#include "../reduce/lines.hpp"
#include "../reduce/ranking.hpp"
#include "short_lines.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

void infer_sort(InferContext& c) {
  c.require_rank_at_least(0, 1);
  same_as_input(c);
}

void prepare_sort(PrepareContext& c) {
  if (c.shape(0).elements() == 0) return;
  const int64_t length = c.shape(0)[-1];
  const int64_t line_bytes = length * size_of(c.dtype(0));
  const LineKeys keys = line_keys(c.dtype(0));
  const ShortLineKernels short_lines = kernels<ShortLineKernels>();
  const bool is_short = length <= short_lines.most_length;
  const int64_t together = is_short ? 16 : 1;
  const int64_t count = c.shape(0).elements() / length;
  const ItemMemory tables(c, count, 2 * together * length * int64_t{sizeof(KeyedPlace)});
  const auto sort_lines = [=](const Task& task, int64_t first, int64_t last) {
    auto* sorted = tables.of<KeyedPlace>(task, first);
    KeyedPlace* spare = sorted + together * length;
    for (; first < last; first += together) {
      const int64_t lines = std::min(together, last - first);
      const std::byte* in = task.input(0) + first * line_bytes;
      keys.list(in, lines * length, false, is_short ? spare : sorted);
      is_short ? short_lines.sort(spare, sorted, lines, length) : sort_by_key(sorted, spare, length);
      keys.pick(in, sorted, lines * length, task.output(0) + first * line_bytes);
      int64_t* places = task.output<int64_t>(1) + first * length;
      for (int64_t start = 0; start < lines * length; start += length) {
        for (int64_t i = start; i < start + length; ++i) places[i] = sorted[i].place - start;
      }
    }
  };
  // Nanoseconds for each element: 4 for the rank sort, and 10 for the radix sort.
  c.for_ranges(count, (is_short ? 4 : 10) * static_cast<double>(length), sort_lines);
}

// TensorFlow's top_k is stable, but descends, and its order is undefined with NaNs. So NaNs first count as infinite,
// and a second pass then moves them to the end.
Outputs expand_sort(const Node& node) {
  const Output x = node.inputs()[0];
  const int last = x.shape().rank() - 1;
  const auto order_of = [&](const Output& keys) { return cast<int64_t>(top_k(keys, dim(x, last)).indices); };
  const auto pick = [&](const Output& from, const Output& order) { return gather(from, order, last, last); };
  if (!is_float(x.dtype())) {
    const Output order = order_of(-1 - cast<int64_t>(x));
    return {pick(x, order), order};
  }
  const Output by_size = order_of(where(is_nan(x), -std::numeric_limits<double>::infinity(), -x));
  const Output order = pick(by_size, order_of(-cast<std::int32_t>(pick(is_nan(x), by_size))));
  return {pick(x, order), order};
}

// Sorts along the last axis, and also gives the indices.
const OpDef& sort_op() {
  static const OpDef op = {.name = "Sort",
                           .signature = "input: T -> values: T, indices: int64",
                           .infer = infer_sort,
                           .prepare = prepare_sort,
                           .expand = expand_sort,
                           .rows = last_axis_rows,
                           .engine = Engine{.never_fails = true}};
  return op;
}

Output sort_along(std::string_view function, const Input& x, int axis, int slot) {
  const Output value = x.output();
  if (checked_axis(function, value, axis) == value.shape().rank() - 1) return apply_op(sort_op(), {x})[slot];
  return with_axes_swapped(apply_op(sort_op(), {with_axes_swapped(x, axis, -1)})[slot], axis, -1);
}

}  // namespace

Output sorted_values(const Input& x, int axis) { return sort_along("sort", x, axis, 0); }

Output sorting_order(const Input& x, int axis) { return sort_along("argsort", x, axis, 1); }

void add_sort_ops(OpTable& ops) { ops.add(sort_op()); }

}  // namespace symgrad::detail
