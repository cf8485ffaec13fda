#pragma once

#include "../../autodiff/graph/prepare_context.hpp"
#include "matmul.hpp"

namespace symgrad::detail {

/// The kernel for output 0 = input 0 times input 1, with any strides and broadcast leading axes.
void prepare_matmul(PrepareContext& c, MatMulOptions options);

}  // namespace symgrad::detail
