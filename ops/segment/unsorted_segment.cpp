#include <numeric>

#include "../../autodiff/cpu/dispatch.hpp"
#include "../op_table.hpp"
#include "segment.hpp"
#include "segment_parts.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

void infer_unsorted_sum(InferContext& c) {
  c.require_rank_at_least(0, c.rank(1));
  c.same(Extents(c.shape(0).begin(), c.shape(0).begin() + c.rank(1)), c.shape(1), "the first extents of data and ids");
  Extents shape = {c.scalar(2)};
  if (known_less(shape[0], 0)) c.fail("num_segments must not be negative, but is {}", shape[0].value());
  shape.append(c.shape(0), c.rank(1));
  c.set(0, shape);
}

// A counting sort. `starts` has room for segments + 2 entries.
template <class Id>
void sort_by_segment(const Task& task, int64_t count, int64_t segments, int64_t* sources, int64_t* starts) {
  const Id* ids = task.input<Id>(1);
  std::fill_n(starts, segments + 2, 0);
  for (int64_t i = 0; i < count; ++i) {
    if (ids[i] >= segments) refuse_index(task, "segment_ids", i, ids[i], segments);
    if (ids[i] >= 0) ++starts[int64_t{ids[i]} + 2];
  }
  std::partial_sum(starts, starts + segments + 2, starts);
  for (int64_t i = 0; i < count; ++i) {
    if (ids[i] >= 0) sources[starts[int64_t{ids[i]} + 1]++] = i;
  }
}

void prepare_unsorted_sum(PrepareContext& c) {
  const int64_t count = c.shape(1).elements();
  const int64_t segments = c.output_shape(0)[0];
  const int64_t width = product(c.output_shape(0), 1, c.output_shape(0).rank());
  const int64_t sources = c.workspace(count * size_of(DType::int64));
  const int64_t starts = c.workspace((segments + 2) * size_of(DType::int64));
  const auto sort = with_index(c.dtype(1), []<class Id>(Id) { return &sort_by_segment<Id>; });
  c.serial(static_cast<double>(2 * count + segments), [=](const Task& task) {
    sort(task, count, segments, task.workspace<int64_t>(sources), task.workspace<int64_t>(starts));
  });
  add_row_sums(c, kernels<RowSumKernels>().for_dtype(c.dtype(0)), count, [=](const Task& task) {
    return RowSums{task.input(0),    width, task.workspace<int64_t>(sources), task.workspace<int64_t>(starts), nullptr,
                   SegmentScale::sum};
  });
}

const OpDef& unsorted_sum_op() {
  static const OpDef op = {.name = "UnsortedSegmentSum",
                           .signature =
                               "data: T, segment_ids: Tindices, num_segments: Tnumsegments -> output: T; "
                               "T: number, Tindices: index, Tnumsegments: index",
                           .infer = infer_unsorted_sum,
                           .prepare = prepare_unsorted_sum};
  return op;
}

}  // namespace

void add_unsorted_segment_ops(OpTable& ops) { ops.add(unsorted_sum_op()); }

}  // namespace detail

Output unsorted_segment_sum(Input data, Input segment_ids, Input num_segments) {
  return apply_op(detail::unsorted_sum_op(), {data, segment_ids, num_segments})[0];
}

}  // namespace symgrad
