// Reached through <symgrad/eigen.hpp>.
#pragma once

#include <Eigen/SparseCore>

#include "sparse.hpp"

namespace symgrad {

/// Makes an Eigen sparse matrix from the pattern of `matrix` and the `values` that a run has computed for
/// `matrix.values`. They may be float32 or float64. Entries that are 0 are stored too, so a solver's `analyzePattern`
/// holds for all runs.
template <class Scalar = double, int Order = Eigen::ColMajor>
Eigen::SparseMatrix<Scalar, Order> to_eigen(const SparseMatrix& matrix, const Tensor& values,
                                            Location location = Location::here()) {
  detail::require_values_of(matrix, values, location);
  std::vector<Eigen::Triplet<Scalar>> entries;
  entries.reserve(matrix.rows.size());
  for (std::int64_t i = 0; i < values.size(); ++i) {
    entries.emplace_back(static_cast<int>(matrix.rows[i]), static_cast<int>(matrix.columns[i]),
                         static_cast<Scalar>(detail::element_as_double(values, i)));
  }
  Eigen::SparseMatrix<Scalar, Order> result(matrix.row_count, matrix.column_count);
  result.setFromTriplets(entries.begin(), entries.end());
  return result;
}

}  // namespace symgrad
