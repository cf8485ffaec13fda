#include "ranking.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "../../autodiff/graph/node_data.hpp"
#include "../op_table.hpp"
#include "lines.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;
using std::uint64_t;

void require_countable(const InferContext& c, Extent length, const char* attr) {
  if (c.attr<DType>(attr) == DType::int32 && known_less(std::numeric_limits<std::int32_t>::max(), length)) {
    c.fail("an axis of {} elements needs int64 as its {}", length.value(), attr);
  }
}

void store_index(std::byte* array, DType dtype, int64_t place, int64_t index) {
  with_index(dtype, [&]<class T>(T) { reinterpret_cast<T*>(array)[place] = static_cast<T>(index); });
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
  for_lines(c, false, with_element(c.dtype(0), [&]<class T>(T) {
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

/// A key that falls as the element rises, and the element's place. With it, one sort serves all dtypes.
using Candidate = std::pair<uint64_t, int64_t>;

template <class T>
void list_candidates(const std::byte* row, int64_t length, Candidate* candidates) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  for (int64_t i = 0; i < length; ++i) {
    const T value = reinterpret_cast<const T*>(row)[i];
    if constexpr (std::floating_point<T>) {
      const auto bits = std::bit_cast<uint64_t>(value + 0.0);  // The sum turns -0 into 0.
      candidates[i] = {std::isnan(value) ? 0 : (bits & sign) != 0 ? bits : ~bits ^ sign, i};
    } else {
      candidates[i] = {~static_cast<uint64_t>(value) ^ sign, i};
    }
  }
}

void prepare_top_k(PrepareContext& c) {
  if (c.output_shape(0).elements() == 0) return;
  const int64_t length = c.shape(0).dims().back();
  const int64_t k = c.output_shape(0).dims().back();
  const int64_t size = size_of(c.dtype(0));
  const DType index_dtype = c.output_dtype(1);
  const auto list = with_element(c.dtype(0), []<class T>(T) { return &list_candidates<T>; });
  c.scratch(length * static_cast<int64_t>(sizeof(Candidate)));
  const auto cost = static_cast<double>(2 * length + 40 * k);
  c.for_ranges(c.shape(0).elements() / length, cost, [=](const Task& task, int64_t first, int64_t last) {
    auto* candidates = task.scratch<Candidate>();
    for (int64_t row = first; row < last; ++row) {
      const std::byte* in = task.input(0) + row * length * size;
      list(in, length, candidates);
      std::partial_sort(candidates, candidates + k, candidates + length);
      for (int64_t i = 0; i < k; ++i) {
        std::memcpy(task.output(0) + (row * k + i) * size, in + candidates[i].second * size, size);
        store_index(task.output(1), index_dtype, row * k + i, candidates[i].second);
      }
    }
  });
}

bool top_k_rows(RowContext& c) {
  c.split(0);
  return c.shape(0).size() > 1;
}

// The result is sorted whatever `sorted` says.
const OpDef& top_k_op() {
  static const OpDef op = {
      .name = "TopKV2",
      .signature = "input: T, k: Tk -> values: T, indices: index_type; T: number, Tk: index, index_type: index",
      .attrs = {{"sorted", true}, {"index_type", DType::int32}},
      .infer = infer_top_k,
      .prepare = prepare_top_k,
      .rows = top_k_rows,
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
