#pragma once

#include <algorithm>

#include "../../autodiff/cpu/gemm.hpp"
#include "../../autodiff/graph/op_def.hpp"
#include "matmul.hpp"

namespace symgrad::detail {

/// True if `value` is a MatMul that transposes its first operand alone, as the gradient of a weight does.
bool is_transposed_product(const Output& value);

/// True if a value of this type certainly takes no more than `bytes`.
bool fits_in(const ValueType& type, std::int64_t bytes);

/// The row rule of a product whose right operand is input 1.
bool rows_of_left_operand(RowContext& c);

/// The row rule of an op on batches of matrices, whose operands and result have a batch axis first.
bool rows_of_batches(RowContext& c);

/// Moves the entry at `row_axis`, counted from the end, to -2, where a plain batch of matrices has its rows.
template <class Axes>
Axes with_plain_rows(Axes axes, int row_axis) {
  std::rotate(axes.end() + row_axis, axes.end() + row_axis + 1, axes.end() - 1);
  return axes;
}

/// Describes the product of one matrix of input 0 and one of input 1. The matrix axes of input 0 and of the output are
/// `row_axis`, counted from the end, and the last. Those of input 1 are the last two.
Gemm product_of_inputs(const PrepareContext& c, MatMulOptions options, int row_axis = -2);

/// Multiplies input 0 by input `right` into output 0. Their other axes broadcast.
void prepare_matmul(PrepareContext& c, const Gemm& whole, int right = 1, int row_axis = -2);

}  // namespace symgrad::detail
