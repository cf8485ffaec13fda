#include "op_table.hpp"

#include "../autodiff/graph/core_ops.hpp"

namespace symgrad::detail {

// Each source file that defines ops has one of these. They are called by name, since linkers drop static registrars.
void add_elementwise_ops(OpTable& ops);
void add_check_ops(OpTable& ops);
void add_matching_ops(OpTable& ops);

void add_shape_ops(OpTable& ops);
void add_view_ops(OpTable& ops);
void add_join_ops(OpTable& ops);
void add_gather_ops(OpTable& ops);
void add_fill_ops(OpTable& ops);
void add_slice_ops(OpTable& ops);
void add_pad_ops(OpTable& ops);
void add_scatter_ops(OpTable& ops);
void add_scatter_reduce_ops(OpTable& ops);
void add_resample_ops(OpTable& ops);
void add_stitch_ops(OpTable& ops);
void add_search_ops(OpTable& ops);
void add_identity_n_ops(OpTable& ops);
void add_broadcast_args_ops(OpTable& ops);
void add_placeholder_with_default_ops(OpTable& ops);
void add_space_to_batch_ops(OpTable& ops);
void add_sparse_tensor_ops(OpTable& ops);

void add_reduce_ops(OpTable& ops);
void add_sum_to_shape_ops(OpTable& ops);
void add_cumulative_ops(OpTable& ops);
void add_ranking_ops(OpTable& ops);
void add_sort_ops(OpTable& ops);
void add_search_sorted_ops(OpTable& ops);
void add_scatter_in_lines_ops(OpTable& ops);

void add_cholesky_ops(OpTable& ops);
void add_diagonal_ops(OpTable& ops);
void add_set_diagonal_ops(OpTable& ops);
void add_decomposition_ops(OpTable& ops);
void add_matrix_exp_ops(OpTable& ops);
void add_least_squares_ops(OpTable& ops);
void add_einsum_ops(OpTable& ops);
void add_matmul_ops(OpTable& ops);
void add_product_triangle_ops(OpTable& ops);
void add_qr_ops(OpTable& ops);
void add_solve_ops(OpTable& ops);

void add_sorted_segment_ops(OpTable& ops);
void add_sparse_segment_ops(OpTable& ops);
void add_sparse_segment_grad_ops(OpTable& ops);
void add_unsorted_segment_ops(OpTable& ops);

void add_softmax_ops(OpTable& ops);
void add_window_ops(OpTable& ops);
void add_normalization_ops(OpTable& ops);
void add_bias_add_ops(OpTable& ops);
void add_attention_ops(OpTable& ops);

void add_random_ops(OpTable& ops);
void add_random_integer_ops(OpTable& ops);
void add_random_categorical_ops(OpTable& ops);
void add_random_gamma_ops(OpTable& ops);

void add_state_ops(OpTable& ops);
void add_assign_rows_ops(OpTable& ops);
void add_update_ops(OpTable& ops);

void add_block_ops(OpTable& ops);
void add_cond_ops(OpTable& ops);
void add_scan_ops(OpTable& ops);
void add_while_ops(OpTable& ops);

namespace {

OpTable make_standard_ops() {
  OpTable ops;
  for (const OpDef* op : {&placeholder_op(), &constant_op(), &variable_op(), &identity_op()}) ops.add(*op);

  add_elementwise_ops(ops);
  add_check_ops(ops);
  add_matching_ops(ops);

  add_shape_ops(ops);
  add_view_ops(ops);
  add_join_ops(ops);
  add_gather_ops(ops);
  add_fill_ops(ops);
  add_slice_ops(ops);
  add_pad_ops(ops);
  add_scatter_ops(ops);
  add_scatter_reduce_ops(ops);
  add_resample_ops(ops);
  add_stitch_ops(ops);
  add_search_ops(ops);
  add_identity_n_ops(ops);
  add_broadcast_args_ops(ops);
  add_placeholder_with_default_ops(ops);
  add_space_to_batch_ops(ops);
  add_sparse_tensor_ops(ops);

  add_reduce_ops(ops);
  add_sum_to_shape_ops(ops);
  add_cumulative_ops(ops);
  add_ranking_ops(ops);
  add_sort_ops(ops);
  add_search_sorted_ops(ops);
  add_scatter_in_lines_ops(ops);

  add_cholesky_ops(ops);
  add_diagonal_ops(ops);
  add_set_diagonal_ops(ops);
  add_decomposition_ops(ops);
  add_matrix_exp_ops(ops);
  add_least_squares_ops(ops);
  add_einsum_ops(ops);
  add_matmul_ops(ops);
  add_product_triangle_ops(ops);
  add_qr_ops(ops);
  add_solve_ops(ops);

  add_sorted_segment_ops(ops);
  add_sparse_segment_ops(ops);
  add_sparse_segment_grad_ops(ops);
  add_unsorted_segment_ops(ops);

  add_softmax_ops(ops);
  add_window_ops(ops);
  add_normalization_ops(ops);
  add_bias_add_ops(ops);
  add_attention_ops(ops);

  add_random_ops(ops);
  add_random_integer_ops(ops);
  add_random_categorical_ops(ops);
  add_random_gamma_ops(ops);

  add_state_ops(ops);
  add_assign_rows_ops(ops);
  add_update_ops(ops);

  add_block_ops(ops);
  add_cond_ops(ops);
  add_scan_ops(ops);
  add_while_ops(ops);
  return ops;
}

}  // namespace

const OpTable& standard_ops() {
  static const OpTable ops = make_standard_ops();
  return ops;
}

}  // namespace symgrad::detail
