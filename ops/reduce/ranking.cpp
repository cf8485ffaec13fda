#include "ranking.hpp"

#include <cmath>
#include <limits>

#include "../../autodiff/graph/node_data.hpp"
#include "../array/indices.hpp"
#include "../item_memory.hpp"
#include "../op_table.hpp"
#include "../order/sort_keys.hpp"
#include "lines.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

void require_countable(const InferContext& c, Extent length, const char* attr) {
  if (c.attr<DType>(attr) == DType::int32 && known_less(std::numeric_limits<std::int32_t>::max(), length)) {
    c.fail("an axis of {} elements needs int64 as its {}", length.value(), attr);
  }
}

void infer_arg_extreme(InferContext& c) {
  const int axis = infer_line_axis(c);
  if (c.shape(0)[axis] == 0) c.fail("axis {} is empty", axis);
  require_countable(c, c.shape(0)[axis], "output_type");
  Extents shape;
  for (int kept = 0; kept < c.rank(0); ++kept) {
    if (kept != axis) shape.push_back(c.shape(0)[kept]);
  }
  c.set(0, shape);
}

template <class T, bool Largest, class Index>
void find_extremes(const Task& task, Lines lines) {
  using Limits = std::numeric_limits<T>;
  // Floats start from NaN, which every number beats, even an infinite one.
  constexpr T worst = Limits::has_quiet_NaN ? Limits::quiet_NaN() : Largest ? Limits::min() : Limits::max();
  struct Best {
    T value;
    int64_t index;
  };
  const T* in = task.input<T>(0);
  const auto found = walk(lines, Best{worst, 0}, [=](Best& best, int64_t place, int64_t i) {
    const bool is_no_better = Largest ? in[place] <= best.value : in[place] >= best.value;
    const bool is_better = !is_no_better && !std::isnan(in[place]);
    best.index = is_better ? i : best.index;
    best.value = is_better ? in[place] : best.value;
  });
  for (int64_t j = 0; j < lines.width; ++j)
    task.output<Index>(0)[lines.number + j] = static_cast<Index>(found[j].index);
}

template <bool Largest>
void prepare_arg_extreme(PrepareContext& c) {
  for_lines(c, false, with_arithmetic(c.dtype(0), [&]<class T>(T) {
              using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;
              return with_index(c.output_dtype(0),
                                []<class Index>(Index) { return &find_extremes<Stored, Largest, Index>; });
            }));
}

template <bool Largest>
const OpDef& arg_extreme_op() {
  static const OpDef op = {
      .name = Largest ? "ArgMax" : "ArgMin",
      .signature = "input: T, dimension: Tidx -> output: output_type; Tidx: index, output_type: index",
      .attrs = {{"output_type", DType::int64}},
      .infer = infer_arg_extreme,
      .prepare = prepare_arg_extreme<Largest>,
      .rows = line_rows,
      .engine = Engine{.never_fails = true}};
  return op;
}

void infer_top_k(InferContext& c) {
  c.require_rank_at_least(0, 1);
  const Extent k = c.scalar(1);
  Extents shape = c.shape(0);
  if (known_less(k, 0)) c.fail("k must not be negative, but is {}", k.value());
  if (known_less(shape.back(), k))
    c.fail("k is {}, but the last axis has {} elements", k.value(), shape.back().value());
  require_countable(c, shape.back(), "index_type");
  shape.back() = k;
  c.set(0, shape);
  c.set(1, shape);
}

void prepare_top_k(PrepareContext& c) {
  if (c.output_shape(0).elements() == 0) return;
  const int64_t length = c.shape(0).dims().back();
  const int64_t k = c.output_shape(0).dims().back();
  const int64_t size = size_of(c.dtype(0));
  const DType index_dtype = c.output_dtype(1);
  const LineKeys keys = line_keys(c.dtype(0));
  const bool sorts_all = k > 16 && k > length / 8;  // A heap is faster while it is small or seldom changes.
  const int64_t lines = c.shape(0).elements() / length;
  const ItemMemory tables(c, lines, (sorts_all ? 2 : 1) * length * int64_t{sizeof(KeyedPlace)});
  const auto cost = static_cast<double>(2 * length + 40 * k);
  c.for_ranges(lines, cost, [=](const Task& task, int64_t first, int64_t last) {
    auto* entries = tables.of<KeyedPlace>(task, first);
    for (int64_t row = first; row < last; ++row) {
      const std::byte* in = task.input(0) + row * length * size;
      keys.list(in, length, true, entries);
      if (sorts_all) {
        sort_by_key(entries, entries + length, length);
      } else {
        std::partial_sort(entries, entries + k, entries + length);
      }
      keys.pick(in, entries, k, task.output(0) + row * k * size);
      for (int64_t i = 0; i < k; ++i) store_index(task.output(1), index_dtype, row * k + i, entries[i].place);
    }
  });
}

// The result is sorted whatever `sorted` says.
const OpDef& top_k_op() {
  static const OpDef op = {
      .name = "TopKV2",
      .signature = "input: T, k: Tk -> values: T, indices: index_type; T: number, Tk: index, index_type: index",
      .attrs = {{"sorted", true}, {"index_type", DType::int32}},
      .infer = infer_top_k,
      .prepare = prepare_top_k,
      .rows = last_axis_rows,
      .engine = Engine{.never_fails = true}};
  return op;
}

}  // namespace

void add_ranking_ops(OpTable& ops) {
  for (const OpDef* op : {&arg_extreme_op<true>(), &arg_extreme_op<false>(), &top_k_op()}) ops.add(*op);
}

}  // namespace detail

Output argmax(Input x, int axis) { return apply_op(detail::arg_extreme_op<true>(), {x, axis})[0]; }

Output argmin(Input x, int axis) { return apply_op(detail::arg_extreme_op<false>(), {x, axis})[0]; }

TopK top_k(Input x, Input k) {
  const Outputs outputs = apply_op(detail::top_k_op(), {x, k});
  return {outputs[0], outputs[1]};
}

}  // namespace symgrad
