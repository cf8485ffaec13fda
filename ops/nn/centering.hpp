#pragma once

#include "normalization.hpp"

namespace symgrad::detail {

/// The moments of floats, with the mean also in two parts. Rounding a mean can move it by more than the values differ,
/// so their distances from it are `x - rough_mean - rest_of_mean`, in that order.
struct Centering {
  Output rough_mean, rest_of_mean;
  Moments moments;
};

/// All four have the shape that a reduction with these options gives.
Centering centering_of(const Output& x, const ReduceOptions& options);

}  // namespace symgrad::detail
