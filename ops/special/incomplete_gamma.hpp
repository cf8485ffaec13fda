// The gamma distribution of shape `a`, one number at a time. All are NaN for a negative operand.
#pragma once

namespace symgrad::detail::numeric {

/// How many digits a result needs.
enum class Precision { float32, float64 };

/// The probabilities below and above `x`.
double igamma(double a, double x, Precision precision = Precision::float64);
double igammac(double a, double x, Precision precision = Precision::float64);

double gamma_density(double a, double x);

/// A derivative of `igamma` with respect to `a`. The order is below `most_coefficients`.
double igamma_derivative(int order, double a, double x);

/// The derivative with respect to `a` of the point `x` that keeps `igamma` the same.
double gamma_sample_slope(double a, double x);

}  // namespace symgrad::detail::numeric
