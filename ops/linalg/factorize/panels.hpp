// The unblocked steps of the factorisations, for one dtype and instruction set. All are vectorised along rows.
#pragma once

#include "../../../autodiff/cpu/dispatch.hpp"
#include "matrix.hpp"

namespace symgrad::detail {

struct PanelFunctions {
  static constexpr std::int64_t most_cholesky_rows = 16;

  /// As `substitute`, for a few dozen rows.
  void (*substitute)(const Triangle& a, const Matrix& x);
  /// Replaces the first rows of a symmetric matrix with those of its upper Cholesky factor. A pivot that is not
  /// positive becomes NaN. The part below the diagonal is ignored and overwritten.
  void (*factor_cholesky)(const Matrix& rows);
  /// Gaussian elimination with partial pivoting among the panel's columns from `first` up to `last`, to which all
  /// earlier ones have been applied. Row `j` is exchanged with row `exchanges[j]`, in the whole panel.
  /// `first`, and `last` unless the panel ends there, are at multiples of 64 bytes, to which the rows are padded.
  void (*eliminate)(const Matrix& panel, std::int64_t first, std::int64_t last, std::int64_t* exchanges);
  /// Finds the Householder reflector I - τ v vᵀ, with v₀ = 1, that zeroes all of the row `x` but its first element.
  /// Leaves that element and the rest of v in `x`, and returns τ, which is 0 if the rest is already zero.
  double (*make_reflection)(const Matrix& x);
};

struct PanelKernels {
  PanelFunctions float32, float64;
};

inline const PanelFunctions& panel_kernels(DType dtype) {
  const PanelKernels& table = kernels<PanelKernels>();
  return by_float(dtype, table.float32, table.float64);
}

}  // namespace symgrad::detail
