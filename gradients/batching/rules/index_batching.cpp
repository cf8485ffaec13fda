// Gathers, scatters and segments. Under shared indices, the rows become one more axis of the slices. Batched indices
// get the number of their row as one more coordinate.
#include "../../../ops/array/dims.hpp"
#include "../../../ops/array/fill.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/array/join.hpp"
#include "../../../ops/elementwise/check.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/segment/segment.hpp"
#include "../../../ops/segment/segment_parts.hpp"
#include "rules.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

void batch_gather(BatchStep& s) {
  const int axis = fixed_axes(s.input(2), s.rank(0))[0];
  const int batch = s.attr<int>("batch_dims") + (s.attr<int>("batch_dims") < 0 ? s.rank(1) : 0);
  if (!s.is_batched(0)) {
    s.set(0, with_axis_moved(gather(s.input(0), with_axis_moved(s.input(1), 0, batch), axis, batch), axis, 0));
  } else if (!s.is_batched(1) && batch == 0) {
    s.set(0, gather(s.input(0), s.input(1), axis + 1));
  } else {
    s.set(0, gather(s.input(0), s.batched(1), axis + 1, batch + 1));
  }
}

Output row_numbers(const BatchStep& s, int row_rank) { return with_row_rank(range(0, s.batcher.count()), row_rank); }

Output coordinates_with_rows(const BatchStep& s, int input) {
  const Output coordinates = cast<int64_t>(s.batched(input));
  std::vector<Input> extents = dims_of(coordinates);
  extents.back() = 1;
  return concat({broadcast_to(row_numbers(s, s.rank(input)), extents), coordinates}, -1);
}

Output shape_with_rows(const BatchStep& s, int input) { return prepended(s.batcher.count(), s.input(input)); }

void batch_gather_nd(BatchStep& s) {
  s.apply({s.input(0), s.is_batched(0) ? coordinates_with_rows(s, 1) : s.input(1)});
}

void batch_scatter_nd(BatchStep& s) {
  if (!s.is_batched(2)) s.apply({coordinates_with_rows(s, 0), s.batched(1), shape_with_rows(s, 2)});
}

void batch_is_last_update(BatchStep& s) {
  if (!s.is_batched(1)) s.apply({coordinates_with_rows(s, 0), shape_with_rows(s, 1)});
}

// Batches input 0 alone, by putting the rows after its first `index_axes` axes, which match the indices. Outputs other
// than 0 depend only on the indices, and so stay shared.
void batch_slices(BatchStep& s, int index_axes) {
  Outputs operands = s.all_as_given();
  operands[0] = with_axis_moved(operands[0], 0, index_axes);
  s.apply(operands, false);
  s.set(0, with_axis_moved(s.results[0].value, 1, 0));
}

void batch_sorted_segments(BatchStep& s) {
  if (s.is_only_batched(0)) batch_slices(s, 1);
}

void batch_sparse_segments(BatchStep& s) {
  if (!s.is_batched(1)) return batch_sorted_segments(s);
  if (s.is_batched(2) || (s.node.input_count() > 3 && s.is_batched(3))) return;
  s.apply_to_rows([&](Outputs row) {
    row[0] = gather(row[0], row[1]);
    row[1] = range(0, dim(s.input(1), 1));
    return s.clone(row);
  });
}

void batch_unsorted_sum(BatchStep& s) {
  if (s.is_batched(2)) return;
  // A loop adds such a sum to its carry in place, unless a transpose lies between them.
  const bool is_in_loop = !Handles::graph(s.input(0)).loop_indices.empty();
  if (!s.is_batched(1) && !is_in_loop) return batch_slices(s, s.rank(1));
  const Output segments = cast<int64_t>(s.input(2));
  const Output given = cast<int64_t>(s.batched(1));
  const Output ids = checked(given, given < segments, "an element of segment_ids is not below num_segments");
  const Output places = where(ids < 0, ids, ids + row_numbers(s, s.rank(1)) * segments);
  const Output sums = unsorted_segment_sum(s.batched(0), places, s.batcher.count() * segments);
  s.set(0, reshape(sums, s.batcher.with_count(s.output_extents())));
}

void batch_stitch(BatchStep& s) {
  const int parts = s.node.input_count() / 2;
  Outputs operands = s.all_as_given();
  for (int k = 0; k < parts; ++k) {
    if (s.is_batched(k)) return;
    operands[parts + k] = with_axis_moved(s.batched(parts + k), 0, s.rank(k));
  }
  s.set(0, with_axis_moved(s.clone(operands)[0], 1, 0));
}

// A shared sorted input is not broadcast: the rows become one more axis of the values to search for.
void batch_search_sorted(BatchStep& s) {
  if (s.is_batched(0)) return s.apply(s.all_batched());
  const int batch_axes = s.rank(0) - 1;
  s.set(0, with_axis_moved(s.clone({s.input(0), with_axis_moved(s.input(1), 0, batch_axes)})[0], batch_axes, 0));
}

void batch_scatter_in_lines(BatchStep& s) {
  if (!s.is_batched(2)) s.apply({s.batched(0), s.batched(1), s.input(2)});
}

void batch_resample(BatchStep& s) {
  if (!s.is_only_batched(0)) return;
  const Attrs attrs = {{"axis", s.attr<int64_t>("axis") + 1}, {"transposed", s.attr<bool>("transposed")}};
  s.set(0, apply_op(*s.node.op, s.all_as_given(), attrs)[0]);
}

}  // namespace

void add_index_batching(BatchingRegistry& registry) {
  add_rule(registry, {"GatherV2"}, batch_gather);
  add_rule(registry, {"GatherNd"}, batch_gather_nd);
  add_rule(registry, {"ScatterNd"}, batch_scatter_nd);
  add_rule(registry,
           {"TensorScatterUpdate", "TensorScatterAdd", "TensorScatterMul", "TensorScatterMax", "TensorScatterMin"},
           [](BatchStep& s) { s.apply({s.batched(0), coordinates_with_rows(s, 1), s.batched(2)}); });
  add_rule(registry, {"ScatterInLines"}, batch_scatter_in_lines);
  add_rule(registry, {"Resample"}, batch_resample);
  add_rule(registry, {"SearchSorted"}, batch_search_sorted);
  add_rule(registry, {"IsLastUpdate"}, batch_is_last_update);
  add_rule(registry, {"UnsortedSegmentSum"}, batch_unsorted_sum);
  add_rule(registry, {"DynamicStitch"}, batch_stitch);
  add_rule(registry, {"SegmentSum", "SegmentMean", "SegmentMax", "SegmentMin"}, batch_sorted_segments);
  for (const SegmentScale scale : segment_scales) {
    add_rule(registry, {sparse_segment_name(scale, ""), sparse_segment_name(scale, "WithNumSegments")},
             batch_sparse_segments);
    add_rule(registry, {sparse_segment_name(scale, "Grad"), sparse_segment_name(scale, "GradV2")},
             batch_sorted_segments);
  }
}

}  // namespace symgrad::detail
