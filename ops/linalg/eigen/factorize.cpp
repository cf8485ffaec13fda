#include "factorize.hpp"

// A user's own Eigen, compiled with other flags, must not share template instances with this one.
#define Eigen SymgradEigen  // NOLINT(readability-identifier-naming)
// Block sizes, and so the bits of results, must not depend on the processor's caches or on OpenMP.
#define EIGEN_NO_CPUID
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Cholesky>
#include <Eigen/LU>

namespace symgrad::detail {
namespace {

using InPlace = Eigen::Ref<Eigen::MatrixXd>;

InPlace mapped(const DenseMatrix& matrix) {
  return Eigen::Map<Eigen::MatrixXd>(matrix.data, matrix.rows, matrix.columns);
}

}  // namespace

bool factor_cholesky(const DenseMatrix& a) {
  InPlace matrix = mapped(a);
  return Eigen::LLT<InPlace>(matrix).info() == Eigen::Success;
}

double factor_lu(const DenseMatrix& a, const DenseMatrix& b) {
  InPlace matrix = mapped(a);
  const Eigen::PartialPivLU<InPlace> lu(matrix);
  InPlace sides = mapped(b);
  sides = lu.permutationP() * sides;
  return static_cast<double>(lu.permutationP().determinant());
}

void solve_triangle(const DenseMatrix& a, Triangle part, const DenseMatrix& b) {
  InPlace matrix = mapped(a);
  InPlace sides = mapped(b);
  if (part == Triangle::lower) matrix.triangularView<Eigen::Lower>().solveInPlace(sides);
  if (part == Triangle::unit_lower) matrix.triangularView<Eigen::UnitLower>().solveInPlace(sides);
  if (part == Triangle::upper) matrix.triangularView<Eigen::Upper>().solveInPlace(sides);
}

}  // namespace symgrad::detail
