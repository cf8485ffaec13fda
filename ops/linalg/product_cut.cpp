#include "product_cut.hpp"

#include <algorithm>

namespace symgrad::detail {

// Each block reads its part of both operands again, so blocks are halved only while there are too few for the threads:
// up to 64 tasks. The first two halvings matter most, so they accept smaller blocks.
ProductCut::ProductCut(const Gemm& whole, DType dtype, std::int64_t batch, SplitK split_k)
    : whole_(whole),
      dtype_(dtype),
      column_unit_(whole.b_panel != 0 ? whole.b_row : 16),
      rows_(whole.m),
      depth_(std::max<std::int64_t>(whole.k, 1)) {
  constexpr double least_task_cost = 5000;
  constexpr std::int64_t least_streamed_depth = 128;
  double cost = whole.cost(dtype);
  const bool may_split_k = split_k != SplitK::never && is_float(dtype);
  std::int64_t tasks = batch;
  if (may_split_k && split_k == SplitK::early) {
    const std::int64_t least_depth = std::max<std::int64_t>(8 * std::max(whole.m, whole.n), 128);
    for (; tasks < 64 * batch && depth_ >= least_depth; tasks *= 2, cost /= 2) depth_ = ceil_div(depth_, 2);
  }
  for (; tasks < 64 && cost >= 2 * least_task_cost; tasks *= 2, cost /= 2) {
    const std::int64_t columns = ceil_div(whole.n, across_);
    const std::int64_t least_rows = tasks < 2 ? 8 : tasks < 4 ? 48 : 384;
    const std::int64_t least_columns = tasks < 4 ? 64 : 256;
    const bool can_cut_rows = rows_ >= 2 * least_rows;
    const bool can_cut_columns = columns >= 2 * least_columns;
    const std::int64_t least_depth = std::max<std::int64_t>((tasks < 4 ? 3 : 8) * std::max(rows_, columns), 512);
    // If b is streamed from memory, splitting k keeps its rows whole and contiguous, which is faster than splitting
    // them.
    const bool keeps_rows_whole = whole.streams_b() && whole.b_column == 1 && whole.b_panel == 0 && tasks < 4;
    if (may_split_k && depth_ >= (keeps_rows_whole ? least_streamed_depth : least_depth)) {
      depth_ = ceil_div(depth_, 2);
    } else if (can_cut_columns && (!can_cut_rows || columns >= rows_)) {
      across_ *= 2;
    } else if (can_cut_rows) {
      rows_ = ceil_div(rows_, 2);
    } else {
      break;
    }
  }
  down_ = ceil_div(whole.m, rows_);
  layers_ = std::max<std::int64_t>(1, ceil_div(whole.k, depth_));
}

ProductCut::Block ProductCut::block(std::int64_t index, const Task& task) const {
  const auto first_column = [&](std::int64_t i) {
    return std::min(ceil_div(whole_.n, column_unit_) * i / across_ * column_unit_, whole_.n);
  };
  std::int64_t column = first_column(index % across_);
  std::int64_t row = index / across_ % down_ * rows_;
  const std::int64_t layer = index / across_ / down_;
  const std::int64_t inner = layer * depth_;
  Gemm part = whole_;
  part.m = std::min(rows_, whole_.m - row);
  part.n = first_column(index % across_ + 1) - column;
  part.k = std::min(depth_, whole_.k - inner);
  // A task may be split further into parts. They must sum in the same order as the whole block, so they keep its
  // blocking of k, and never shrink to one row or column, which has another kernel.
  if (task.parts() > 1) part.depth = part.depth_for(size_of(dtype_));
  const bool is_matrix = part.m > 1 && part.n > 1;
  for (int bit = 1; bit < task.parts(); bit *= 2) {
    const std::int64_t left = round_up(ceil_div(part.n, 2), column_unit_);
    const bool cuts_columns = part.n >= part.m && left + 2 <= part.n;
    std::int64_t& extent = cuts_columns ? part.n : part.m;
    const bool can_cut = is_matrix && extent >= 8;
    const std::int64_t half = !can_cut ? extent : cuts_columns ? left : extent / 2;
    const bool is_second = (task.part() & bit) != 0;
    if (is_second) (cuts_columns ? column : row) += half;
    extent = is_second ? extent - half : half;
  }
  return {part, layer, whole_.a_offset(row, inner), whole_.b_offset(inner, column), row * whole_.c_row + column};
}

}  // namespace symgrad::detail
