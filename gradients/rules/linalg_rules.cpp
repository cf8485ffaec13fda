#include <cmath>

#include "../../ops/array/pad.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/linalg/cofactors.hpp"
#include "../../ops/linalg/diagonal.hpp"
#include "../../ops/linalg/matmul.hpp"
#include "../../ops/linalg/solve.hpp"
#include "../../ops/reduce/gradient_ops.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

// dA = L⁻ᵀ Φ(Lᵀ dL) L⁻¹, made symmetric, where Φ takes the lower triangle and halves the diagonal.
void cholesky_gradient(GradientContext& c) {
  const Output l = c.output(0);
  const Output product = matmul(l, c.grad(0), {.transpose_a = true});
  const Output phi = band_part(product, -1, 0) - 0.5 * band_part(product, 0, 0);
  const Output half = triangular_solve(l, phi, {.adjoint = true});
  const Output whole = triangular_solve(l, matrix_transpose(half), {.adjoint = true});
  c.set(0, 0.5 * (whole + matrix_transpose(whole)));
}

// Y = A⁻¹   =>   dA = -Yᵀ dY Yᵀ.   For Y = A⁻ᵀ it is the transpose of that.
void inverse_gradient(GradientContext& c) {
  const Output y = c.output(0);
  const Output da = -matmul(y, matmul(c.grad(0), y, {.transpose_b = true}), {.transpose_a = true});
  c.set(0, c.node().attr<bool>("adjoint") ? matrix_transpose(da) : da);
}

// A X = B   =>   dB = A⁻ᵀ dX,   dA = -dB Xᵀ.   For Aᵀ X = B it is the transpose of that.
Output system_matrix_gradient(const GradientContext& c, const Output& db) {
  const bool adjoint = c.node().attr<bool>("adjoint");
  return -matmul(adjoint ? c.output(0) : db, adjoint ? db : c.output(0), {.transpose_b = true});
}

void solve_gradient(GradientContext& c) {
  const Output db = solve(c.input(0), c.grad(0), {.adjoint = !c.node().attr<bool>("adjoint")});
  if (c.needs(0)) c.set(0, system_matrix_gradient(c, db));
  c.set(1, db);
}

void triangular_solve_gradient(GradientContext& c) {
  const bool lower = c.node().attr<bool>("lower");
  const Output db = triangular_solve(c.input(0), c.grad(0), {lower, !c.node().attr<bool>("adjoint")});
  if (c.needs(0)) {
    c.set(0, sum_like(band_part(system_matrix_gradient(c, db), lower ? -1 : 0, lower ? 0 : -1), c.input(0)));
  }
  if (c.needs(1)) c.set(1, sum_like(db, c.input(1)));
}

Output for_each_matrix(const Output& scalars) { return expand_dims(expand_dims(scalars, -1), -1); }

// z = log |det A|   =>   dA = A⁻ᵀ dz.   A singular matrix has no slope. If its dz is 0, it is not inverted.
void log_determinant_gradient(GradientContext& c) {
  if (!c.incoming(1)) return;
  const Output a = c.input(0);
  const Output is_left_out = for_each_matrix(logical_and(equal(c.output(0), 0), equal(c.grad(1), 0)));
  const Output regular = where(is_left_out, eye(a.graph(), dim(a, -1), a.dtype()), a);
  const Output slope = where(is_left_out, NAN, matrix_transpose(symgrad::inverse(regular)));
  c.set(0, multiply_no_nan(slope, for_each_matrix(c.grad(1))));
}

void determinant_gradient(GradientContext& c) {
  c.set(0, multiply_no_nan(cofactors({c.input(0)}), for_each_matrix(c.grad(0))));
}

// Σ C dC is a derivative of the determinant along dC and each of the directions, and their order does not matter.
void cofactors_gradient(GradientContext& c) {
  for (int i = 0; i < c.inputs(); ++i) {
    if (!c.needs(i)) continue;
    Outputs matrices = c.node().inputs();
    if (i > 0) matrices.erase(matrices.begin() + i);
    matrices.push_back(c.grad(0));
    c.set(i, cofactors(matrices));
  }
}

}  // namespace

void add_linalg_gradients(GradientRegistry& registry) {
  registry.add("Cholesky", cholesky_gradient);
  registry.add("MatrixInverse", inverse_gradient);
  registry.add("MatrixSolve", solve_gradient);
  registry.add("MatrixTriangularSolve", triangular_solve_gradient);
  registry.add("LogMatrixDeterminant", log_determinant_gradient);
  registry.add("MatrixDeterminant", determinant_gradient);
  registry.add("MatrixCofactors", cofactors_gradient);
  for (const char* op : {"Einsum", "MatrixDiagPartV3"}) registry.add(op, gradient_of_expansion);
}

}  // namespace symgrad::detail
