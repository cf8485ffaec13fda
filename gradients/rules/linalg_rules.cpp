#include <cmath>

#include "../../autodiff/graph/node_data.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/join.hpp"
#include "../../ops/array/pad.hpp"
#include "../../ops/array/slice.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/linalg/cofactors.hpp"
#include "../../ops/linalg/diagonal.hpp"
#include "../../ops/linalg/matmul.hpp"
#include "../../ops/linalg/matrix_ops.hpp"
#include "../../ops/linalg/product_triangle.hpp"
#include "../../ops/linalg/solve.hpp"
#include "../../ops/linalg/solver_parts.hpp"
#include "../../ops/reduce/gradient_ops.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

void cholesky_gradient(GradientContext& c) { c.set(0, cholesky_backward(c.output(0), c.grad(0))); }

// For A = Q R with a square R:   dA = (dQ + Q S) R⁻ᵀ,   where S is symmetric, with the lower triangle of R dRᵀ - dQᵀ Q.
Output tall_qr_gradient(const Output& q, const Output& r, const std::optional<Output>& dq,
                        const std::optional<Output>& dr) {
  Outputs terms;
  if (dr) terms.push_back(triangle_of_product(r, band_part(*dr, 0, -1), {.transpose_b = true}, true));
  if (dq) terms.push_back(-triangle_of_product(*dq, q, {.transpose_a = true}, true));
  const Output m = terms.size() == 1 ? terms[0] : terms[0] + terms[1];
  const Output places = range(0, dim(r, -1));
  const Output along_q = matmul(q, where(expand_dims(places, 1) >= places, m, matrix_transpose(m)));
  return matrix_transpose(triangular_solve(r, matrix_transpose(dq ? *dq + along_q : along_q), {.lower = false}));
}

// A wide matrix [X | Y] = Q [U | V], with square X and U, has X = Q U and V = Qᵀ Y. If the shape is unknown, Y may turn
// out empty.
void qr_gradient(GradientContext& c) {
  const Output q = c.output(0);
  const Output r = c.output(1);
  const Extent rows = type_of(c.input(0)).shape.end()[-2];
  const Extent columns = type_of(c.input(0)).shape.back();
  if (c.node().attr<bool>("full_matrices") && !(rows == columns) && !known_less(rows, columns)) {
    throw_for_node(Handles::node(c.node()), "with full_matrices, the gradient needs no more rows than columns");
  }
  const auto gradient_of = [&](int i) { return c.incoming(i) ? std::optional(c.grad(i)) : std::nullopt; };
  if (type_of(r).shape.end()[-2] == columns) return c.set(0, tall_qr_gradient(q, r, gradient_of(0), gradient_of(1)));
  const auto left = [&](const Output& x) { return slice(x, {ellipsis, Slice{0, dim(q, -1)}}); };
  const auto right = [&](const Output& x) { return slice(x, {ellipsis, Slice{dim(q, -1)}}); };
  const Output dv = right(c.grad(1));
  const Output dq = c.grad(0) + matmul(right(c.input(0)), dv, {.transpose_b = true});
  const Output dx = tall_qr_gradient(q, left(r), dq, left(c.grad(1)));
  c.set(0, with_checked_shape(concat({dx, matmul(q, dv)}, -1), shape_of(c.input(0))));
}

// Y = A⁻¹   =>   dA = -Yᵀ dY Yᵀ.   For Y = A⁻ᵀ it is the transpose of that.
void inverse_gradient(GradientContext& c) {
  const Output y = c.output(0);
  const Output da = -matmul(y, matmul(c.grad(0), y, {.transpose_b = true}), {.transpose_a = true});
  c.set(0, c.node().attr<bool>("adjoint") ? matrix_transpose(da) : da);
}

// A X = B   =>   dB = A⁻ᵀ dX,   dA = -dB Xᵀ.   For Aᵀ X = B, dA is the transpose of that.
// Returns L and R with dA = L Rᵀ.
std::pair<Output, Output> matrix_gradient_factors(const GradientContext& c, const Output& db) {
  return c.node().attr<bool>("adjoint") ? std::pair(c.output(0), -db) : std::pair(-db, c.output(0));
}

void solve_gradient(GradientContext& c) {
  const Output db = apply_op(c.node().op(), {c.input(0), c.grad(0)}, {{"adjoint", !c.node().attr<bool>("adjoint")}})[0];
  if (c.needs(0)) {
    const auto [left, right] = matrix_gradient_factors(c, db);
    c.set(0, sum_like(matmul(left, right, {.transpose_b = true}), c.input(0)));
  }
  if (c.needs(1)) c.set(1, sum_like(db, c.input(1)));
}

void triangular_solve_gradient(GradientContext& c) {
  const bool lower = c.node().attr<bool>("lower");
  const Output db = triangular_solve(c.input(0), c.grad(0), {lower, !c.node().attr<bool>("adjoint")});
  if (c.needs(0)) {
    const auto [left, right] = matrix_gradient_factors(c, db);
    c.set(0, sum_like(triangle_of_product(left, right, {.transpose_b = true}, lower), c.input(0)));
  }
  if (c.needs(1)) c.set(1, sum_like(db, c.input(1)));
}

// z = log |det A|   =>   dA = A⁻ᵀ dz.   A singular matrix has no slope, which is an error unless its dz is 0.
void log_determinant_gradient(GradientContext& c) {
  if (!c.incoming(1)) return;
  const Output a = c.input(0);
  const Output is_regular = not_equal(c.output(0), 0);
  // A 1 by 1 solve divides by 1, or fails if there is no slope. Unlike `checked`, it names the matrix of the batch.
  const Output has_slope = cast(logical_or(is_regular, equal(c.grad(1), 0)), a.dtype());
  const Output dz = solve(as_1_by_1(has_slope), as_1_by_1(c.grad(1)));
  const Output transposed_inverse = unchecked_solve(a, eye(a.graph(), dim(a, -1), a.dtype()), true);
  c.set(0, multiply_no_nan(where(as_1_by_1(is_regular), transposed_inverse, NAN), dz));
}

void determinant_gradient(GradientContext& c) {
  c.set(0, multiply_no_nan(cofactors({c.input(0)}), as_1_by_1(c.grad(0))));
}

// The op gives C, the gradient of a mixed derivative of det A along its other inputs. So Σ C dC is that derivative
// along dC too, and it is symmetric in all these directions.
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
  registry.add("Qr", qr_gradient);
  for (const char* op : {"MatrixSolve", "MatrixSolveUnchecked"}) registry.add(op, solve_gradient);
  registry.add("MatrixTriangularSolve", triangular_solve_gradient);
  registry.add("LogMatrixDeterminant", log_determinant_gradient);
  registry.add("MatrixDeterminant", determinant_gradient);
  registry.add("MatrixCofactors", cofactors_gradient);
  for (const char* op : {"CholeskyGrad", "Einsum", "MatMulTriangle", "MatrixDiagPartV3"})
    registry.add(op, gradient_of_expansion);
}

}  // namespace symgrad::detail
