// The kernels of the factorisations and solves. They take inputs with any strides, and cannot fail.
#pragma once

#include "../../../autodiff/graph/prepare_context.hpp"

namespace symgrad::detail {

void prepare_cholesky(PrepareContext& c);
void prepare_cholesky_gradient(PrepareContext& c);
void prepare_lu(PrepareContext& c);
void prepare_qr(PrepareContext& c);
void prepare_triangular_solve(PrepareContext& c);
void prepare_lu_solve(PrepareContext& c);

}  // namespace symgrad::detail
