// For functions that are made of several ops, and should round a 16-bit result only once.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// A 16-bit float as a float32, and anything else as it is.
Output widened(const Output& x);
/// `widened` for an operand that is combined with `model`. C++ numbers become float32 without being rounded to 16 bits.
Output widened_like(const Input& x, const Output& model);

/// As `widened`. For a gradient that a rule has rounded to 16 bits, it is the float32 value from before that.
Output unrounded(const Output& gradient);

}  // namespace symgrad::detail
