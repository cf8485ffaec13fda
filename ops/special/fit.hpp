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

}  // namespace symgrad::detail::fits
