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

/// One for float32 and one for float64.
template <int NarrowTop, int NarrowBottom, int WideTop, int WideBottom>
struct Fit {
  Ratio<NarrowTop, NarrowBottom> narrow;
  Ratio<WideTop, WideBottom> wide;
};

/// A number, and what its rounding lost.
struct TwoParts {
  double high, low;
};

/// The even and the odd powers make two chains, which run side by side.
template <std::size_t Count>
double polynomial_value(const std::array<double, Count>& coefficients, double x) {
  std::array<double, 2> sums = {};
#pragma GCC unroll 32
  for (int k = Count - 1; k >= 0; --k) sums[k % 2] = sums[k % 2] * (x * x) + coefficients[k];
  return sums[0] + x * sums[1];
}

}  // namespace symgrad::detail::fits
