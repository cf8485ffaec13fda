#pragma once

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

/// The product of the last two axes of inputs 0 and 1.
Gemm product_of_inputs(const PrepareContext& c, MatMulOptions options);

/// Multiplies input 0 by input `right` into output 0. Their other axes broadcast.
void prepare_matmul(PrepareContext& c, const Gemm& whole, int right = 1);

}  // namespace symgrad::detail
