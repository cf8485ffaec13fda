// The vectorised inner loops, on the columns of a matrix.
#pragma once

#include "../../../../autodiff/cpu/dispatch.hpp"
#include "matrix.hpp"

namespace symgrad::detail::spectral {

/// The terms of the secular equation, Σ z² / δ, and their derivative Σ z² / δ². The poles below the point, where δ < 0,
/// are summed apart from those above.
struct PoleSums {
  double below, below_slope, above, above_slope;
};

struct ColumnKernels {
  double (*dot)(const double* x, const double* y, int64_t count);
  /// y = aᵀ x.
  void (*dots)(const Matrix& a, const double* x, double* y);
  /// y += a x.
  void (*add_columns)(const Matrix& a, const double* x, double* y);
  /// y += s x, where s is symmetric, has the lower trapezoid of `a` as its first columns, and is zero in the trailing
  /// block.
  void (*add_symmetric)(const Matrix& a, const double* x, double* y);
  /// a -= tau v (vᵀ a).
  void (*reflect)(const Matrix& a, const double* v, double tau);
  /// y = -tau (y + aᵀ u); then row += y + the first row of `a`; then x += a row. All three take one pass over `a`.
  void (*reflect_and_multiply)(const Matrix& a, const double* u, double tau, double* y, double* row, double* x);
  /// (x, y) = (c x + s y, c y - s x).
  void (*rotate)(double* x, double* y, int64_t count, double c, double s);
  /// The `PoleSums` for δ = poles - point.
  PoleSums (*pole_sums)(const double* poles, const double* z, int64_t count, double point);
  /// y = y x / divisors.
  void (*multiply_by_ratios)(double* y, const double* x, const double* divisors, int64_t count);
  /// y = x / y.
  void (*divide_into)(double* y, const double* x, int64_t count);
  /// y = factor x. They may be the same.
  void (*scale)(double* y, const double* x, int64_t count, double factor);
  /// y = factor (square + diag(shift) y + y diag(shift)).
  void (*finish_square)(const Matrix& y, const Matrix& square, const double* shift, double factor);
  /// The largest magnitude of an element, or NaN if any is NaN.
  double (*largest)(const double* x, int64_t count);
  void (*narrow)(float* to, const double* from, int64_t count);
  void (*widen)(double* to, const float* from, int64_t count);
};

inline const ColumnKernels& vectorised() { return kernels<ColumnKernels>(); }

template <class To, class From>
void convert_matrix(const MatrixOf<To>& to, const MatrixOf<From>& from) {
  for (int64_t j = 0; j < to.columns; ++j) {
    if constexpr (sizeof(To) < sizeof(From)) vectorised().narrow(to.column(j), from.column(j), to.rows);
    if constexpr (sizeof(To) > sizeof(From)) vectorised().widen(to.column(j), from.column(j), to.rows);
    if constexpr (sizeof(To) == sizeof(From)) std::copy_n(from.column(j), to.rows, to.column(j));
  }
}

}  // namespace symgrad::detail::spectral
