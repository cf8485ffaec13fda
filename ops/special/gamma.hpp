// The logarithm of the gamma function, its derivatives and their differences, one number at a time.
#pragma once

namespace symgrad::detail::numeric {

/// From here on, the asymptotic series of these functions have all the digits of a double.
inline constexpr double asymptotic_start = 10;

/// log |Γ(x)|. Unlike std::lgamma, it writes no global variable.
double log_gamma(double x);

/// log Γ(x + 1) for x >= 0, which keeps the digits of a small x.
double log_factorial(double x);

/// NaN at the poles below 0.
double digamma(double x);

/// Derivative `order` of `digamma`. NaN unless the order is a whole number from 0 to 170.
double polygamma(double order, double x);

/// log Γ(x + step) - log Γ(x), for x > 0 and a step up to the larger of x and 1. It is accurate for small steps.
double log_gamma_difference(double x, double step);

/// polygamma(order, x + step) - polygamma(order, x), which is accurate for small steps between positive points.
double polygamma_difference(double order, double x, double step);

/// log Γ(x + 1) - (x log(x) - x), for x > 0. It grows only like log(x).
double factorial_remainder(double x);

/// The derivative of `factorial_remainder`.
double factorial_remainder_slope(double x);

/// log |B(a, b)|, with SciPy's values at the poles.
double log_beta(double a, double b);

}  // namespace symgrad::detail::numeric
