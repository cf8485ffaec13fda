// Routines of Eigen that branch on values, written for Reals without branches. See also eigen_guards.hpp.
#pragma once

#include <Eigen/Geometry>
#include <Eigen/LU>
#include <vector>

#include "eigen_scalar.hpp"
#include "real_matrices.hpp"

/// \cond
namespace symgrad::detail {

/// A matrix of Reals for which Eigen would use LU with pivoting. Up to order 4, it has closed formulas.
template <class Matrix, int Order>
concept NeedsPivots = HoldsReals<Matrix> && (Order == Eigen::Dynamic || Order > 4);

template <class Matrix>
std::vector<Real> by_columns(const Matrix& matrix) {
  std::vector<Real> elements(matrix.size());
  Eigen::Map<Eigen::MatrixX<Real>>(elements.data(), matrix.rows(), matrix.cols()) = matrix;
  return elements;
}

}  // namespace symgrad::detail

namespace Eigen::internal {

template <class Square, int Order>
  requires symgrad::detail::NeedsPivots<Square, Order>
struct determinant_impl<Square, Order> {
  static symgrad::Real run(const Square& matrix) {
    const auto traced = symgrad::detail::determinant_in_graph(symgrad::detail::by_columns(matrix), matrix.rows());
    return traced ? *traced : MatrixXd(matrix.template cast<double>()).determinant();
  }
};

template <class Square, class Result, int Order>
  requires symgrad::detail::NeedsPivots<Square, Order>
struct compute_inverse<Square, Result, Order> {
  static void run(const Square& matrix, Result& result) {
    if (const auto traced = symgrad::detail::inverse_in_graph(symgrad::detail::by_columns(matrix), matrix.rows())) {
      result = Map<const MatrixX<symgrad::Real>>(traced->data(), matrix.rows(), matrix.cols());
    } else {
      result = MatrixXd(matrix.template cast<double>()).inverse().template cast<symgrad::Real>();
    }
  }
};

// The quaternion q of a rotation matrix. Each row of 4 q q' is linear in the matrix and parallel to q. The one that is
// taken has a diagonal element far from 0, and gives the sign that Eigen gives for doubles.
template <symgrad::detail::HoldsReals Rotation>
struct quaternionbase_assign_impl<Rotation, 3, 3> {
  template <class Derived>
  static void run(QuaternionBase<Derived>& quaternion, const Rotation& rotation) {
    const auto& r = rotation.eval();
    const symgrad::Real trace = r.trace();
    Matrix4<symgrad::Real> products;
    products.topLeftCorner<3, 3>() = r + r.transpose();
    products.diagonal() << (2 * r.diagonal().array() + (1 - trace)).matrix(), 1 + trace;
    products.col(3).head<3>() << r(2, 1) - r(1, 2), r(0, 2) - r(2, 0), r(1, 0) - r(0, 1);
    products.row(3).head<3>() = products.col(3).head<3>().transpose();
    const auto choose = [&](const Vector4<symgrad::Real>& by_row) {
      const symgrad::Real of_two = where(r(1, 1) > r(0, 0), by_row[1], by_row[0]);
      return where(trace > 0, by_row[3], where(r(2, 2) > max(r(0, 0), r(1, 1)), by_row[2], of_two));
    };
    const symgrad::Real scale = 0.5 / sqrt(choose(products.diagonal()));
    for (int i = 0; i < 4; ++i) quaternion.coeffs()[i] = scale * choose(products.col(i));
  }
};

}  // namespace Eigen::internal
/// \endcond
