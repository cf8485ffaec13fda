// The shape of the approximations in coefficients.hpp.
#pragma once

#include <array>

namespace symgrad::detail::fits {

/// A ratio of two polynomials, whose coefficients ascend.
template <int Top, int Bottom>
struct Ratio {
  std::array<double, Top> top;
  std::array<double, Bottom> bottom;
};

/// A ratio for float32 (`narrow`), and one for float64 (`wide`).
template <int NarrowTop, int NarrowBottom, int WideTop, int WideBottom>
struct Fit {
  Ratio<NarrowTop, NarrowBottom> narrow;
  Ratio<WideTop, WideBottom> wide;
};

/// A double and its rounding error.
struct TwoParts {
  double high, low;
};

/// Horner's rule, with independent chains for the even and the odd powers, which hides latency.
template <std::size_t Count>
double polynomial_value(const std::array<double, Count>& coefficients, double x) {
  std::array<double, 2> sums = {};
#pragma GCC unroll 32
  for (int k = Count - 1; k >= 0; --k) sums[k % 2] = sums[k % 2] * (x * x) + coefficients[k];
  return sums[0] + x * sums[1];
}

}  // namespace symgrad::detail::fits
