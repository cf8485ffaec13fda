// Reductions over runs of adjacent rows.
#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/cpu/reduce.hpp"
#include "../array/fill.hpp"
#include "../array/moved_axes.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "segment.hpp"
#include "segment_parts.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

void infer_sorted_segments(InferContext& c) {
  c.require_rank_at_least(0, 1);
  Extents shape = c.shape(0);
  shape[0] = segments_from_last_id(c, 1);
  c.same(c.shape(0)[0], c.shape(1)[0], "the numbers of rows and of segment ids");
  c.set(0, shape);
}

void prepare_sorted_segments(PrepareContext& c, Reducer reducer) {
  const int64_t count = c.shape(1)[0];
  const int64_t segments = c.output_shape(0)[0];
  const int64_t width = product(c.shape(0), 1, c.shape(0).rank());
  const int64_t row_bytes = width * size_of(c.dtype(0));
  const int64_t starts = c.workspace((segments + 1) * size_of(DType::int64));
  const auto find = with_index(c.dtype(1), []<class Id>(Id) { return &find_segment_starts<Id>; });
  c.serial(static_cast<double>(count + segments),
           [=](const Task& task) { find(task, 1, count, segments, task.workspace<int64_t>(starts)); });
  if (c.output_shape(0).elements() == 0) return;
  const ReduceLoops loops = kernels<ReduceKernels>().loops(reducer, c.dtype(0));
  const double cost = row_sum_cost(row_bytes) * (1 + static_cast<double>(count) / static_cast<double>(segments));
  c.for_ranges(segments, cost, [=](const Task& task, int64_t first, int64_t last) {
    for (int64_t segment = first; segment < last; ++segment) {
      const int64_t* start = task.workspace<int64_t>(starts) + segment;
      const int64_t length = start[1] - start[0];
      const std::byte* in = task.input(0) + start[0] * row_bytes;
      std::byte* out = task.output(0) + segment * row_bytes;
      if (length == 0) {
        std::fill_n(out, row_bytes, std::byte{0});
      } else {
        (width == 1 ? loops.rows : loops.columns)(out, in, width, length, width);
      }
    }
  });
}

OpDef sorted_segment_op(const char* name, Reducer reducer) {
  return {.name = name,
          .signature = "data: T, segment_ids: Tindices -> output: T; T: number, Tindices: index",
          .infer = infer_sorted_segments,
          .prepare = [reducer](PrepareContext& c) { prepare_sorted_segments(c, reducer); }};
}

const OpDef& segment_sum_op() {
  static const OpDef op = sorted_segment_op("SegmentSum", Reducer::sum);
  return op;
}

const OpDef& segment_max_op() {
  static const OpDef op = sorted_segment_op("SegmentMax", Reducer::maximum);
  return op;
}

const OpDef& segment_min_op() {
  static const OpDef op = sorted_segment_op("SegmentMin", Reducer::minimum);
  return op;
}

// Integers are added as int64, so that the sum of narrower ones cannot wrap.
Outputs expand_segment_mean(const Node& node) {
  const Output data = node.inputs()[0];
  const Output ids = node.inputs()[1];
  const Output sums = segment_sum(cast(data, is_float(data.dtype()) ? data.dtype() : DType::int64), ids);
  return {cast(sums / segment_sizes(ids, sums), data.dtype())};
}

const OpDef& segment_mean_op() {
  static const OpDef op = {.name = "SegmentMean",
                           .signature = segment_sum_op().signature,
                           .infer = infer_sorted_segments,
                           .expand = expand_segment_mean};
  return op;
}

}  // namespace

Output segment_sizes(const Output& ids, const Output& like) {
  const Output ones = fill(shape_of(ids), Input(1).output_like(like));
  return with_trailing_axes(maximum(unsorted_segment_sum(ones, ids, dim(like, 0)), 1), like.shape().rank() - 1);
}

void add_sorted_segment_ops(OpTable& ops) {
  for (const OpDef* op : {&segment_sum_op(), &segment_mean_op(), &segment_max_op(), &segment_min_op()}) ops.add(*op);
}

}  // namespace detail

Output segment_sum(Input data, Input segment_ids) { return apply_op(detail::segment_sum_op(), {data, segment_ids})[0]; }

Output segment_mean(Input data, Input segment_ids) {
  return apply_op(detail::segment_mean_op(), {data, segment_ids})[0];
}

Output segment_max(Input data, Input segment_ids) { return apply_op(detail::segment_max_op(), {data, segment_ids})[0]; }

Output segment_min(Input data, Input segment_ids) { return apply_op(detail::segment_min_op(), {data, segment_ids})[0]; }

}  // namespace symgrad
