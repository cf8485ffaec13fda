// The beta distribution of shapes `a` and `b`, one number at a time. All are NaN for a negative shape, and for an `x`
// outside [0, 1].
#pragma once

#include "taylor.hpp"

namespace symgrad::detail::numeric {

/// The probability below `x`.
double betainc(double a, double b, double x);

double beta_density(double a, double b, double x);

/// A derivative of `betainc` with respect to the shapes. The orders need at most `most_coefficients`.
double betainc_derivative(Orders orders, double a, double b, double x);

}  // namespace symgrad::detail::numeric
