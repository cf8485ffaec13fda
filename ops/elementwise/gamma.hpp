// The logarithm of the gamma function, and its derivatives.
#pragma once

namespace symgrad::detail {

/// log |Γ(x)|. Unlike std::lgamma, it writes no global variable.
double log_gamma(double x);

/// NaN at the poles.
double digamma(double x);

/// Derivative `order` of `digamma`. NaN unless the order is a whole number from 0 to 170.
double polygamma(double order, double x);

}  // namespace symgrad::detail
