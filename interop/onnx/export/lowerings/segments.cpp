// Reductions over groups of rows, and finding such groups.
#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/search.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/order/sort.hpp"
#include "../../../../ops/reduce/cumulative.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "../../../../ops/segment/segment.hpp"
#include "../../../../ops/segment/segment_parts.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

Output zero_rows(const Output& data, const Output& ids, const Output& count) {
  std::vector<Input> shape = dims_of(data, rank_of(ids));
  shape.insert(shape.begin(), count);
  return zeros_of(data, shape);
}

Output sum_rows(const Output& data, const Output& ids, const Output& count) {
  return scatter_rows(zero_rows(data, ids, count), ids, data, "add");
}

// The slices with negative ids go to a spare row.
Output lower_unsorted_sum(const Call& c) {
  const Output ids = as_int64(c.in[1]);
  const Output count = as_int64(c.in[2]);
  const Output sums = sum_rows(c.in[0], where(ids < 0, count, ids), count + 1);
  std::vector<Input> shape = dims_of(sums);
  shape[0] = count;
  return block(sums, Numbers(shape.size(), 0), shape);
}

Output segment_count(const Call& c, const Output& ids) {
  const std::int64_t known = c.out.shape()[0];
  return known != any ? c.node.graph().constant(known) : reduce_max(concat({c.ints({-1}), as_int64(ids)}, 0)) + 1;
}

// Each segment is first set to one of its rows and then reduced, so an empty segment stays zero.
Output extreme_rows(const Call& c, const char* reduction) {
  const Output zeros = zero_rows(c.in[0], c.in[1], segment_count(c, c.in[1]));
  return scatter_rows(scatter_rows(zeros, c.in[1], c.in[0], "none"), c.in[1], c.in[0], reduction);
}

Output per_segment(const Output& rows, const Output& ids, SegmentScale scale) {
  if (scale == SegmentScale::sum) return rows;
  return rows / (scale == SegmentScale::mean ? segment_sizes(ids, rows) : sqrt(segment_sizes(ids, rows)));
}

Output lower_sparse_segments(const Call& c, SegmentScale scale) {
  const Output count = c.in.size() > 3 ? as_int64(c.in[3]) : segment_count(c, c.in[2]);
  return per_segment(sum_rows(gather(c.in[0], c.in[1]), c.in[2], count), c.in[2], scale);
}

Output lower_dense_grad(const Call& c, SegmentScale scale) {
  return sum_rows(gather(per_segment(c.in[0], c.in[2], scale), c.in[2]), c.in[1], as_int64(c.in[3]));
}

/// The groups of equal elements of a vector, in ascending order. Few engines have ONNX's Unique, and that says nothing
/// of NaN, so this sorts.
struct EqualElements {
  explicit EqualElements(const Output& x) {
    const Output order = argsort(is_float(x.dtype()) ? x : as_int64(x));
    const Output sorted = gather(x, order);
    const Output places = range(0, dim(x, 0));
    const Output starts_group = logical_or(equal(places, 0), not_equal(sorted, gather(sorted, maximum(places - 1, 0))));
    firsts = gather(order, squeeze(argwhere(starts_group), {1}));
    groups = scatter_rows(places, order, cumsum(as_int64(starts_group)) - 1, "none");
  }

  Output firsts;  // For each group, the place of its first element.
  Output groups;  // For each element, the number of its group.
};

Outputs lower_sparse_grad(const Call& c, SegmentScale scale) {
  const EqualElements rows(c.in[1]);
  const Output terms = gather(per_segment(c.in[0], c.in[2], scale), c.in[2]);
  return {sum_rows(terms, rows.groups, dim(rows.firsts, 0)), gather(c.in[1], rows.firsts)};
}

Outputs lower_unique(const Call& c) {
  const EqualElements found(c.in[0]);
  const Output by_appearance = argsort(found.firsts);
  return {gather(c.in[0], gather(found.firsts, by_appearance)),
          cast(gather(argsort(by_appearance), found.groups), c.node.attr<DType>("out_idx"))};
}

}  // namespace

std::span<const NamedLowering> segment_lowerings() {
  using C = const Call&;
  using enum SegmentScale;
  static const NamedLowering table[] = {
      {"UnsortedSegmentSum", lower_unsorted_sum},
      {"SegmentSum", +[](C c) { return sum_rows(c.in[0], c.in[1], segment_count(c, c.in[1])); }},
      {"SegmentMax", +[](C c) { return extreme_rows(c, "max"); }},
      {"SegmentMin", +[](C c) { return extreme_rows(c, "min"); }},
      {"SparseSegmentSum", +[](C c) { return lower_sparse_segments(c, sum); }},
      {"SparseSegmentMean", +[](C c) { return lower_sparse_segments(c, mean); }},
      {"SparseSegmentSqrtN", +[](C c) { return lower_sparse_segments(c, sqrt_n); }},
      {"SparseSegmentSumWithNumSegments", +[](C c) { return lower_sparse_segments(c, sum); }},
      {"SparseSegmentMeanWithNumSegments", +[](C c) { return lower_sparse_segments(c, mean); }},
      {"SparseSegmentSqrtNWithNumSegments", +[](C c) { return lower_sparse_segments(c, sqrt_n); }},
      {"SparseSegmentSumGrad", +[](C c) { return lower_dense_grad(c, sum); }},
      {"SparseSegmentMeanGrad", +[](C c) { return lower_dense_grad(c, mean); }},
      {"SparseSegmentSqrtNGrad", +[](C c) { return lower_dense_grad(c, sqrt_n); }},
      {"SparseSegmentSumGradV2", +[](C c) { return lower_sparse_grad(c, sum); }},
      {"SparseSegmentMeanGradV2", +[](C c) { return lower_sparse_grad(c, mean); }},
      {"SparseSegmentSqrtNGradV2", +[](C c) { return lower_sparse_grad(c, sqrt_n); }},
      {"Unique", lower_unique}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
