// Factorisations and solves of one matrix, in place. All are column-major and of doubles, whatever the op's dtype:
// that makes float32 results more accurate, and Eigen's templates are compiled only once.
#pragma once

#include <cstdint>

namespace symgrad::detail {

struct DenseMatrix {
  double* data;
  std::int64_t rows, columns;

  double& at(std::int64_t row, std::int64_t column) const { return data[column * rows + row]; }
};

/// Replaces the lower triangle with its Cholesky factor. False if the matrix is not positive definite.
bool factor_cholesky(const DenseMatrix& a);

/// Replaces `a` with its L and U, and applies the exchanges of rows to `b`. Returns their sign.
double factor_lu(const DenseMatrix& a, const DenseMatrix& b);

enum class Triangle { lower, unit_lower, upper, transposed_unit_lower, transposed_upper };

/// Replaces `b` with the solution of `a x = b`, in which `a` stands for that part of it.
void solve_triangle(const DenseMatrix& a, Triangle part, const DenseMatrix& b);

}  // namespace symgrad::detail
