// Sums over groups of rows.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

///@{
/// Reduces the rows of `data` that have the same id. Row `s` of the result is for the id `s`, or is zeros if no row has
/// it. The ids must be sorted and not negative, and the last settles the number of rows. Rows that tie share the
/// gradient equally.
Output segment_sum(Input data, Input segment_ids);
Output segment_mean(Input data, Input segment_ids);
Output segment_max(Input data, Input segment_ids);
Output segment_min(Input data, Input segment_ids);
///@}

///@{
/// Averages bags of rows: row `s` of the result is the mean of the rows `data[indices[i]]` for which `segment_ids[i]`
/// is `s`, or zeros if there are none. The ids must be sorted. There are `num_segments` rows or, without it, as many as
/// the last id needs. The gradient is sparse.
Output sparse_segment_mean(Input data, Input indices, Input segment_ids);
Output sparse_segment_mean(Input data, Input indices, Input segment_ids, Input num_segments);
///@}
///@{
/// Sums bags of rows, which are given as for `sparse_segment_mean`.
Output sparse_segment_sum(Input data, Input indices, Input segment_ids);
Output sparse_segment_sum(Input data, Input indices, Input segment_ids, Input num_segments);
///@}
///@{
/// Sums bags of rows as `sparse_segment_sum` does, and divides each sum by the square root of its number of rows.
Output sparse_segment_sqrt_n(Input data, Input indices, Input segment_ids);
Output sparse_segment_sqrt_n(Input data, Input indices, Input segment_ids, Input num_segments);
///@}

namespace detail {
Output weighted_segment_sum(const Input& data, const Input& indices, const Input& weights, const Input& segment_ids,
                            const Input& num_segments);
}  // namespace detail

/// Sums bags of rows as `sparse_segment_sum` does, with row `data[indices[i]]` times `weights[i]`. Here the ids may
/// have any order. The gradient is sparse for `data`, and the weights have one too. Unlike the others, it stores a row
/// for each index.
template <int = 0>
Output sparse_segment_weighted_sum(Input data, Input indices, Input weights, Input segment_ids, Input num_segments) {
  return detail::weighted_segment_sum(data, indices, weights, segment_ids, num_segments);
}

/// The gradient of a sparse segment reduction.
struct SparseSegmentGrad {
  /// The node that computes both.
  Operation operation;
  /// One row for each distinct index.
  Output output;
  /// Those indices, ascending.
  Output sorted_unique_indices;
};

///@{
/// The sparse gradient of a sparse segment reduction for its data. `dense_output_dim0`, an int32 scalar, is the number
/// of rows of the data; no cost depends on it. The ids need not be sorted here.
SparseSegmentGrad sparse_segment_mean_grad_v2(Input grad, Input indices, Input segment_ids, Input dense_output_dim0);
SparseSegmentGrad sparse_segment_sum_grad_v2(Input grad, Input indices, Input segment_ids, Input dense_output_dim0);
SparseSegmentGrad sparse_segment_sqrt_n_grad_v2(Input grad, Input indices, Input segment_ids, Input dense_output_dim0);
///@}

/// Sums the slices of `data` whose id is `s` into row `s` of the result. The ids have the first axes of `data` and any
/// order; a negative one drops its slice.
Output unsorted_segment_sum(Input data, Input segment_ids, Input num_segments);

}  // namespace symgrad
