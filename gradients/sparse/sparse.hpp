// Jacobians and Hessians that are mostly zeros. They cost a pass for each group of rows or columns that do not overlap,
// instead of one for each row.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "../transforms.hpp"

namespace symgrad {

/// A Jacobian or a Hessian as the list of its entries that may be nonzero, in row-major order. Rows count the elements
/// of the flattened `y`, and columns those of the flattened `x`. `auto [rows, columns, values] = ...` takes the first
/// three members.
struct SparseMatrix {
  ///@{
  /// The coordinates of each entry.
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> columns;
  ///@}
  /// A vector with the value of each entry, in the dtype of `x`. It can be differentiated again.
  Output values;
  ///@{
  /// The extents of the whole matrix.
  std::int64_t row_count = 0;
  std::int64_t column_count = 0;
  ///@}
  /// How many products of the matrix with a vector it takes to compute `values`.
  std::int64_t passes = 0;

  /// \private
  template <std::size_t Member>
  auto& get() {
    return std::get<Member>(std::tie(rows, columns, values));
  }
  /// \private
  template <std::size_t Member>
  const auto& get() const {
    return std::get<Member>(std::tie(rows, columns, values));
  }
};

/// Where a matrix may be nonzero. The entries may come in any order, and may repeat.
struct SparsePattern {
  ///@{
  /// The coordinates of each entry.
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> columns;
  ///@}
};

/// Options of `sparse_jacobian` and `sparse_hessian`.
struct SparseOptions {
  /// Takes the place of the pattern that the graph shows, as where that depends on fed indices. For a Hessian, one
  /// triangle is enough. It is not checked against the graph: a nonzero that it lacks is added to other entries.
  std::optional<SparsePattern> pattern = {};
  /// The gradient rules. By default, the standard ones.
  const GradientRegistry* registry = nullptr;
  ///@{
  /// As in TransformOptions.
  bool keep_zeros = true;
  const BatchingRegistry* batching = nullptr;
  std::int64_t chunk_bytes = TransformOptions().chunk_bytes;
  ///@}
};

/// Returns the Jacobian of `y` for `x` in sparse form. The extents of both must be known.
///
/// The pattern is found from the graph, and holds for all feeds and all values of variables. It rests on the constants
/// that serve as indices, conditions or zeros, so runs may no longer feed those.
template <int = 0>
SparseMatrix sparse_jacobian(Input y, Input x, const SparseOptions& options = {});

/// Returns the Hessian of the sum of `y` in sparse form, with both triangles. The pattern is found as for
/// `sparse_jacobian`.
template <int = 0>
SparseMatrix sparse_hessian(Input y, Input x, const SparseOptions& options = {});

namespace detail {
/// Throws unless `values` is a vector of floats with an element for each entry, and all entries lie in the matrix.
void require_values_of(const SparseMatrix& matrix, const Tensor& values, Location location);
}  // namespace detail

}  // namespace symgrad

/// \cond
template <>
struct std::tuple_size<symgrad::SparseMatrix> : std::integral_constant<std::size_t, 3> {};

template <std::size_t Member>
struct std::tuple_element<Member, symgrad::SparseMatrix> {
  using type = std::conditional_t<Member == 2, symgrad::Output, std::vector<std::int64_t>>;
};
/// \endcond
