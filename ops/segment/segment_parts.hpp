// What the segment ops share.
#pragma once

#include <array>

#include "../../autodiff/graph/op_def.hpp"
#include "../array/indices.hpp"
#include "row_sums.hpp"

namespace symgrad::detail {

inline constexpr std::array segment_scales = {SegmentScale::sum, SegmentScale::mean, SegmentScale::sqrt_n};

/// "SparseSegmentMean" and so on, followed by `suffix`.
inline std::string sparse_segment_name(SegmentScale scale, std::string_view suffix = "") {
  constexpr std::array names = {"Sum", "Mean", "SqrtN"};
  return fmt::format("SparseSegment{}{}", names[static_cast<int>(scale)], suffix);
}

/// The shape of input 0 with `rows` on axis 0, after checking that inputs 1 and 2 are vectors of one length.
inline Extents sparse_segment_shape(const InferContext& c, Extent rows) {
  c.require_rank_at_least(0, 1);
  c.require_rank(1, 1);
  c.require_rank(2, 1);
  c.same(c.shape(1)[0], c.shape(2)[0], "the numbers of indices and of segment ids");
  if (known_less(rows, 0)) c.fail("the result cannot have {} rows", rows.value());
  Extents shape = c.shape(0);
  shape[0] = rows;
  return shape;
}

/// How many segments the sorted ids in that input need.
inline Extent segments_from_last_id(InferContext& c, int input) {
  c.require_rank(input, 1);
  const std::byte* ids = c.data(input);
  const std::int64_t count = c.shape(input)[0].value();
  if (count == 0) return 0;
  if (ids == nullptr) return Extent::symbol();
  const std::int64_t last = index_at(ids, c.dtype(input), count - 1);
  if (last < 0) c.fail("segment ids must not be negative, but the last is {}", last);
  return Extent(last) + 1;
}

/// Checks the sorted ids in that input, and writes where each segment starts, and then where the last one ends.
template <class Id>
void find_segment_starts(const Task& task, int input, std::int64_t count, std::int64_t segments, std::int64_t* starts) {
  const Id* ids = task.input<Id>(input);
  const Id* unsorted = std::is_sorted_until(ids, ids + count);
  if (unsorted != ids + count) {
    task.fail("segment ids must be sorted, but segment_ids[{}] = {} follows {}", unsorted - ids, *unsorted,
              unsorted[-1]);
  }
  for (const std::int64_t i : {std::int64_t{0}, count - 1}) {
    if (count > 0) require_index(task, "segment_ids", i, ids[i], segments);
  }
  // Each entry writes the end of its segment so far. An empty segment then ends where the previous one does.
  std::fill_n(starts, segments + 1, 0);
  for (std::int64_t i = 0; i < count; ++i) starts[std::int64_t{ids[i]} + 1] = i + 1;
  for (std::int64_t segment = 0; segment < segments; ++segment) {
    starts[segment + 1] = std::max(starts[segment + 1], starts[segment]);
  }
}

/// The size of each segment, or 1 for an empty one, with the dtype of `like` and shaped to broadcast against it.
Output segment_sizes(const Output& ids, const Output& like);

/// The int64 or int32 scalar `rows` as the int32 that the gradient ops take. A known one past that limit is refused.
Output as_table_rows(const Output& rows);

/// Sums of rows of `data`, whose sources, starts and weights are the inputs from `first` on.
inline RowSums weighted_sums(const std::byte* data, std::int64_t width, const Task& task, int first) {
  return {data,
          width,
          task.input<std::int64_t>(first),
          task.input<std::int64_t>(first + 1),
          task.input(first + 2),
          SegmentScale::sum};
}

/// Adds the stage that writes output 0 from `sums(task)`, which has about `entries` entries.
template <class Sums>
void add_row_sums(PrepareContext& c, RowSumLoop loop, std::int64_t entries, const Sums& sums) {
  const Shape& shape = c.output_shape(0);
  if (shape.elements() == 0) return;
  const std::int64_t row_bytes = shape.elements() / shape[0] * size_of(c.output_dtype(0));
  const double cost = row_sum_cost(row_bytes) * (1 + static_cast<double>(entries) / static_cast<double>(shape[0]));
  c.for_ranges(shape[0], cost, [=](const Task& task, std::int64_t first, std::int64_t last) {
    loop(sums(task), task.output(0) + first * row_bytes, first, last);
  });
}

}  // namespace symgrad::detail
