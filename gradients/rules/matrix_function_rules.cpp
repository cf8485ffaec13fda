// The gradients of the exponential and of the pseudo-inverse.
#include "../../ops/array/join.hpp"
#include "../../ops/array/moved_axes.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/linalg/diagonal.hpp"
#include "../../ops/linalg/matmul.hpp"
#include "../../ops/linalg/spectral/gradient_ops.hpp"
#include "../../ops/reduce/gradient_ops.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

// The inputs are A and the directions of a Fréchet derivative of exp at A. Its adjoint is the same derivative at Aᵀ,
// and it is symmetric in the directions.
void exponential_gradient(GradientContext& c) {
  for (int i = 0; i < c.inputs(); ++i) {
    if (!c.needs(i)) continue;
    Outputs matrices;
    for (int other = 0; other < c.inputs(); ++other) {
      if (other == 0 || other != i) matrices.push_back(matrix_transpose(c.input(other)));
    }
    matrices.push_back(c.grad(0));
    c.set(i, exponential_derivative(matrices));
  }
}

// The sum of `left rightᵀ` over the batch axes along which `a` is shared. Those become more columns of both factors,
// so that no matrix of the size of `a` is made for each right-hand side.
Output summed_outer_products(const Output& left, const Output& right, const Output& a) {
  const int batch_axes = left.shape().rank() - 2;
  const int missing_axes = left.shape().rank() - a.shape().rank();
  const auto with_more_columns = [&](Output factor) {
    for (int axis = 0; axis < batch_axes; ++axis) {
      const bool is_shared = axis < missing_axes || a.shape()[axis - missing_axes] == 1;
      if (!is_shared || factor.shape()[axis] == 1) continue;
      factor = expand_dims(with_axes_joined(with_axis_moved(factor, axis, batch_axes), batch_axes), axis);
    }
    return factor;
  };
  return sum_like(matmul(with_more_columns(left), with_more_columns(right), {.transpose_b = true}), a);
}

// X = A⁺ B   =>   dB = A⁺ᵀ dX,   dA = -dB Xᵀ + (B - A X) (A⁺ dB)ᵀ + (A⁺ᵀ X) (dX - Aᵀ dB)ᵀ,   at a constant rank.
// The second term is 0 if the rows are independent, and the third if the columns are. They are then set to exactly 0.
void pseudo_inverse_product_gradient(GradientContext& c) {
  const PseudoInverse inverse = {c.input(0), c.input(2), c.input(3)};
  const Output& a = inverse.matrix;
  const Output x = c.output(0);
  const Output db = inverse.transposed().times(c.grad(0));
  if (c.needs(1)) c.set(1, sum_like(db, c.input(1)));
  if (!c.needs(0)) return;
  const auto if_dependent = [&](int axis, const Output& factor) {
    return where(inverse.rank < dim(a, axis), factor, 0);
  };
  const Output residual = if_dependent(-2, c.input(1) - matmul(a, x));
  const Output unreached = if_dependent(-1, c.grad(0) - matmul(a, db, {.transpose_a = true}));
  const Output left = concat({-db, residual, inverse.transposed().times(if_dependent(-1, x))}, -1);
  const Output right = concat({x, inverse.times(if_dependent(-2, db)), unreached}, -1);
  c.set(0, summed_outer_products(left, right, a));
}

}  // namespace

void add_matrix_function_gradients(GradientRegistry& registry) {
  for (const char* op : {"MatrixExponential", "MatrixExponentialDerivative"}) registry.add(op, exponential_gradient);
  registry.add("PseudoInverseProduct", pseudo_inverse_product_gradient);
  registry.add_non_differentiable("PseudoInverse");
  for (const char* op : {"MatrixSolveLs", "BroadcastMatrixSolveLs", "MatrixDiagV3", "MatrixSetDiagV3"})
    registry.add(op, gradient_of_expansion);
}

}  // namespace symgrad::detail
