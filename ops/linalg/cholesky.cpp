#include "../array/pad.hpp"
#include "../array/shape.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "diagonal.hpp"
#include "factorize/kernels.hpp"
#include "factorize/lowerings.hpp"
#include "matmul.hpp"
#include "matrix_ops.hpp"
#include "solve.hpp"
#include "solver_parts.hpp"

namespace symgrad {
namespace detail {
namespace {

const OpDef& cholesky_op() {
  static const OpDef op = {.name = "Cholesky",
                           .signature = "input: T -> output: T; T: float",
                           .infer = infer_square,
                           .prepare = prepare_cholesky,
                           .strided_inputs = true,
                           .engine = factorisation_engine(lower_cholesky)};
  return op;
}

void infer_cholesky_gradient(InferContext& c) {
  infer_order(c);
  c.set(0, c.same(c.shape(0), c.shape(1), "the shapes of the factor and its gradient"));
}

// dA = L⁻ᵀ Φ(Lᵀ dL) L⁻¹, made symmetric, where Φ takes the lower triangle and halves the diagonal.
Outputs expand_cholesky_gradient(const Node& node) {
  const Output l = band_part(node.inputs()[0], -1, 0);
  const Output product = matmul(l, band_part(node.inputs()[1], -1, 0), {.transpose_a = true});
  const Output phi = band_part(product, -1, 0) - 0.5 * band_part(product, 0, 0);
  const Output half = triangular_solve(l, phi, {.adjoint = true});
  const Output whole = triangular_solve(l, matrix_transpose(half), {.adjoint = true});
  return {0.5 * (whole + matrix_transpose(whole))};
}

const OpDef& cholesky_gradient_op() {
  static const OpDef op = {.name = "CholeskyGrad",
                           .signature = "l: T, grad: T -> output: T; T: float",
                           .infer = infer_cholesky_gradient,
                           .prepare = prepare_cholesky_gradient,
                           .expand = expand_cholesky_gradient,
                           .strided_inputs = true,
                           .engine = factorisation_engine(lower_cholesky_gradient)};
  return op;
}

}  // namespace

Output cholesky_backward(const Output& lower, const Output& gradient) {
  return apply_op(cholesky_gradient_op(), {lower, gradient})[0];
}

Output solve_with_cholesky(const Input& lower, const Input& b) {
  const Output factor = lower.output_in(Inputs{lower, b}.graph());
  const Output right = b.output_like(factor);
  const bool is_vector = right.shape().rank() == 1;
  const Output half = triangular_solve(factor, is_vector ? expand_dims(right, 1) : right);
  const Output x = triangular_solve(factor, half, {.adjoint = true});
  return is_vector ? squeeze(x, {-1}) : x;
}

void add_cholesky_ops(OpTable& ops) {
  ops.add(cholesky_op());
  ops.add(cholesky_gradient_op());
}

}  // namespace detail

Output cholesky(Input a) { return apply_op(detail::cholesky_op(), {a})[0]; }

}  // namespace symgrad
