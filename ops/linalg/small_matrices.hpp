// Products and factorisations of small matrices, written out as scalar code. Each returns false for larger ones.
#pragma once

#include "../../autodiff/graph/node_data.hpp"
#include "matmul.hpp"

namespace symgrad::detail {

bool lower_product(LowerContext& c, MatMulOptions options);
bool lower_cholesky(LowerContext& c);
bool lower_triangular_solve(LowerContext& c);

}  // namespace symgrad::detail
