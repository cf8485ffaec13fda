#pragma once

#include "normalization.hpp"

namespace symgrad::detail {

/// The moments of floats, and the mean split into a rounded estimate and its correction. The mean's rounding error can
/// exceed the spread of the values, so centre them as `x - rough_mean - rest_of_mean`, in that order.
struct Centering {
  Output rough_mean, rest_of_mean;
  Moments moments;
};

/// All four have the shape that a reduction with these options gives.
Centering centering_of(const Output& x, const ReduceOptions& options);

}  // namespace symgrad::detail
