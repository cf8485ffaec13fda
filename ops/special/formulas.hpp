// Formulas of ordinary ops, which both the gradient rules and the expansions of the special functions build.
#pragma once

#include "../../autodiff/graph/input.hpp"
#include "taylor.hpp"

namespace symgrad::detail {

/// For x below the negative of this, use `far_normal_gap` for the normal distribution.
double normal_tail_start(DType dtype);

/// x + density(x) / ndtr(x) for x far below 0, where that sum would cancel. Elsewhere it is some finite number.
Output far_normal_gap(const Output& x);

/// (-1)^n times derivative n of bessel_i0e at `size` >= 0, for n from 1 to 3. `first` computes the case n = 1, and need
/// only be accurate for middling sizes.
Output bessel_moment(int n, const Output& size, Output (*first)(const Output& size));

/// polygamma(order, x + step) - polygamma(order, x).
Output polygamma_rise(Input order, Input x, Input step);

/// A derivative of the gamma density with respect to its shape, divided by that density.
Output gamma_density_factor(int order, const Output& a, const Output& log_x);

/// A derivative of the beta density with respect to its shapes, divided by that density. `log_y` is log(1 - x).
Output beta_density_factor(numeric::Orders orders, const Output& a, const Output& b, const Output& log_x,
                           const Output& log_y);

}  // namespace symgrad::detail
