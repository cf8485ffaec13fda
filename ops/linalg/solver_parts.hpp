// The ops of linear systems that only gradient rules and the exporter build.
#pragma once

#include "../../autodiff/graph/output.hpp"

namespace symgrad::detail {

/// As `solve` for batches of matrices, but a singular one gives finite numbers of no meaning, for the caller to mask.
Output unchecked_solve(const Output& a, const Output& b, bool adjoint);

/// The symmetric gradient of a matrix, from its Cholesky factor and the gradient of that.
Output cholesky_backward(const Output& lower, const Output& gradient);

}  // namespace symgrad::detail
