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

/// The row rule of a product whose operands and result have a batch axis first.
bool rows_of_batches(RowContext& c);

/// The product of the last two axes of inputs 0 and 1.
Gemm product_of_inputs(const PrepareContext& c, MatMulOptions options);

/// Where the matrices of a product lie. The last two axes of `shape` are a result's own, and their strides are unused.
struct Batches {
  Shape shape;
  Dims a_strides, b_strides, c_strides;
};

/// Multiplies each matrix of input 0 by that of input `right`, into output 0.
void prepare_batches(PrepareContext& c, const Gemm& whole, const Batches& batches, int right = 1);

/// The same for matrices in the last two axes. The other axes broadcast.
void prepare_matmul(PrepareContext& c, const Gemm& whole, int right = 1);

}  // namespace symgrad::detail
