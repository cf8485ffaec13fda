// Factorisations and linear systems. The last two axes hold the matrices, and any before them are a batch.
//
// In one run, the solves, inverses and log-determinants of a matrix share its factorisation, also with their gradients
// and across the steps of a loop.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {
namespace detail {
Output solve_with_cholesky(const Input& lower, const Input& b);
}  // namespace detail

/// The Cholesky factor: the lower triangular `L` with `L Lᵀ = a`. Only the lower triangle of `a` is read, and its
/// gradient is symmetric. A matrix that is not positive definite gives NaNs.
Output cholesky(Input a);

/// Solves `a x = b`, given `lower = cholesky(a)`. The operands are as for `solve`.
template <int = 0>
Output cholesky_solve(Input lower, Input b) {
  return detail::solve_with_cholesky(lower, b);
}

/// Options of `solve`.
struct SolveOptions {
  /// Use the transpose of `a`.
  bool adjoint = false;
  /// A singular matrix is no error. Its own solution is NaN, and so are its gradients, unless none flows into it.
  bool nan_if_singular = false;
};

/// Solves `a x = b` for `x`, with batches that broadcast. A `b` of rank 1 is one vector, and each `x` is then a vector
/// too. A pivot of zero fails the run.
Output solve(Input a, Input b, SolveOptions options = {});

/// The inverse of a square matrix. A pivot of zero fails the run. `solve` is cheaper and more accurate than a product
/// with this.
Output inverse(Input a);

/// Options of `triangular_solve`.
struct TriangularSolveOptions {
  /// Which triangle of `a` to read.
  bool lower = true;
  /// Use the transpose of that triangle.
  bool adjoint = false;
};

/// Solves `a x = b` for a triangular `a`, with operands as for `solve`. A zero on the diagonal gives inf or NaN.
Output triangular_solve(Input a, Input b, TriangularSolveOptions options = {});

/// A determinant that cannot overflow: it is `sign * exp(log_abs)`. A singular matrix gives 0 and -inf.
struct LogDeterminant {
  /// 1, -1 or 0.
  Output sign;
  /// The logarithm of its absolute value.
  Output log_abs;
};

/// The sign of the determinant, and the logarithm of its absolute value. The gradient needs the inverse, so at a
/// singular matrix it is an error, unless no gradient flows into that matrix's result.
LogDeterminant log_determinant(Input a);
/// The determinant as one number, which may overflow, unlike `log_determinant`. Its derivatives, of any order, are
/// right at singular matrices too.
Output determinant(Input a);

}  // namespace symgrad
