#pragma once

#include "exporter.hpp"

namespace symgrad::detail {

/// TensorFlow's `MatrixSolve` does not broadcast, and always fails for a singular matrix.
void lower_solve(Exporter& exporter, NodeData& node);
void lower_unchecked_solve(Exporter& exporter, NodeData& node);

/// TensorFlow has `CholeskyGrad`, but cannot differentiate it, so it is written as its expansion.
void lower_cholesky_backward(Exporter& exporter, NodeData& node);

}  // namespace symgrad::detail
