#pragma once

#include "../../autodiff/cpu/gemm.hpp"
#include "../../autodiff/graph/prepare_context.hpp"
#include "matmul.hpp"

namespace symgrad::detail {

/// The product of the last two axes of inputs 0 and 1.
Gemm product_of_inputs(const PrepareContext& c, MatMulOptions options);

/// Multiplies input 0 by input `right` into output 0. Their other axes broadcast.
void prepare_matmul(PrepareContext& c, const Gemm& whole, int right = 1);

}  // namespace symgrad::detail
