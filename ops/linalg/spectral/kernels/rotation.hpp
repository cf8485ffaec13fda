#pragma once

#include <cmath>

#include "columns.hpp"

namespace symgrad::detail::spectral {

/// The Givens rotation that takes (x, y) to (length, 0). Their squares must not overflow.
struct Rotation {
  double c = 1, s = 0, length = 0;

  Rotation(double x, double y) {
    const double squares = x * x + y * y;
    length = squares > 1e-280 ? std::sqrt(squares) : std::hypot(x, y);
    if (length == 0) return;
    c = x / length;
    s = y / length;
  }

  /// Rotates two columns of `a`, as x and y.
  void apply(const Matrix& a, int64_t first, int64_t second) const {
    if (a.rows > 0) vectorised().rotate(a.column(first), a.column(second), a.rows, c, s);
  }
};

/// Zeroes `off_diagonal[last]` of a bidiagonal matrix, which must be the only non-zero element of its column. Column
/// rotations chase it up to row `first`, and are also applied to `v`.
inline void clear_column(double* diagonal, double* off_diagonal, int64_t first, int64_t last, const Matrix& v) {
  double entry = off_diagonal[last];
  off_diagonal[last] = 0;
  for (int64_t i = last; i >= first; --i) {
    const Rotation rotation(diagonal[i], entry);
    diagonal[i] = rotation.length;
    rotation.apply(v, i, last + 1);
    if (i == first) break;
    entry = -rotation.s * off_diagonal[i - 1];
    off_diagonal[i - 1] *= rotation.c;
  }
}

}  // namespace symgrad::detail::spectral
