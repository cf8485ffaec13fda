// Reductions over groups of rows, and finding such groups.
#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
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

// Each segment starts as one of its own rows, so one without rows stays zero.
Output extreme_rows(const Call& c, const char* reduction) {
  const Output zeros = zero_rows(c.in[0], c.in[1], segment_count(c, c.in[1]));
  return scatter_rows(scatter_rows(zeros, c.in[1], c.in[0], "none"), c.in[1], c.in[0], reduction);
}

template <SegmentScale Scale>
Output per_segment(const Output& rows, const Output& ids) {
  if (Scale == SegmentScale::sum) return rows;
  return rows / (Scale == SegmentScale::mean ? segment_sizes(ids, rows) : sqrt(segment_sizes(ids, rows)));
}

template <SegmentScale Scale>
Output lower_sparse_segments(const Call& c) {
  const Output count = c.in.size() > 3 ? as_int64(c.in[3]) : segment_count(c, c.in[2]);
  return per_segment<Scale>(sum_rows(gather(c.in[0], c.in[1]), c.in[2], count), c.in[2]);
}

template <SegmentScale Scale>
Output lower_dense_grad(const Call& c) {
  return sum_rows(gather(per_segment<Scale>(c.in[0], c.in[2]), c.in[2]), c.in[1], as_int64(c.in[3]));
}

// The distinct elements, and the place of each element among them.
Outputs distinct(const Output& x, bool is_sorted) {
  const Output keys = is_float(x.dtype()) ? x : as_int64(x);
  const Extent count = Extent::symbol();
  const Outputs found =
      onnx_node("Unique", {keys}, {{keys.dtype(), {count}}, {DType::int64, {count}}, {DType::int64, type_of(x).shape}},
                {{"sorted", std::int64_t{is_sorted}}});
  return {cast(found[0], x.dtype()), found[2]};
}

template <SegmentScale Scale>
Outputs lower_sparse_grad(const Call& c) {
  const Outputs rows = distinct(c.in[1], true);
  return {sum_rows(gather(per_segment<Scale>(c.in[0], c.in[2]), c.in[2]), rows[1], dim(rows[0], 0)), rows[0]};
}

// Each NaN is distinct, but would upset ONNX's op. So that gets the numbers of the other values, and a new one for
// each.
Outputs lower_unique(const Call& c) {
  const Output& x = c.in[0];
  const DType index = c.node.attr<DType>("out_idx");
  if (!is_float(x.dtype())) {
    const Outputs found = distinct(x, false);
    return {found[0], cast(found[1], index)};
  }
  const Output numbers = distinct(where(is_nan(x), 0, x), false)[1];
  const Outputs found = distinct(where(is_nan(x), -1 - range(0, dim(x, 0)), numbers), false);
  return {scatter_rows(zeros_of(x, {dim(found[0], 0)}), found[1], x, "none"), cast(found[1], index)};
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
      {"SparseSegmentSum", lower_sparse_segments<sum>},
      {"SparseSegmentMean", lower_sparse_segments<mean>},
      {"SparseSegmentSqrtN", lower_sparse_segments<sqrt_n>},
      {"SparseSegmentSumWithNumSegments", lower_sparse_segments<sum>},
      {"SparseSegmentMeanWithNumSegments", lower_sparse_segments<mean>},
      {"SparseSegmentSqrtNWithNumSegments", lower_sparse_segments<sqrt_n>},
      {"SparseSegmentSumGrad", lower_dense_grad<sum>},
      {"SparseSegmentMeanGrad", lower_dense_grad<mean>},
      {"SparseSegmentSqrtNGrad", lower_dense_grad<sqrt_n>},
      {"SparseSegmentSumGradV2", lower_sparse_grad<sum>},
      {"SparseSegmentMeanGradV2", lower_sparse_grad<mean>},
      {"SparseSegmentSqrtNGradV2", lower_sparse_grad<sqrt_n>},
      {"Unique", lower_unique}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
