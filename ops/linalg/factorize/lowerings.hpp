// The factorisations and solves of small matrices, written out as scalar code in float64. They use selects instead of
// branches, so a batch can run with a matrix in each lane. Each returns false for larger matrices.
#pragma once

#include "../../../autodiff/graph/engine.hpp"

namespace symgrad::detail {

bool lower_cholesky(LowerContext& c);
bool lower_cholesky_gradient(LowerContext& c);
bool lower_lu(LowerContext& c);
bool lower_qr(LowerContext& c);
bool lower_triangular_solve(LowerContext& c);
bool lower_lu_solve(LowerContext& c);

}  // namespace symgrad::detail
