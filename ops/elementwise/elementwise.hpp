// Elementwise ops. Operands broadcast by NumPy's rule, and must have one dtype.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Arithmetic. Integers wrap around when they overflow.
Output operator+(Input x, Input y);
Output operator-(Input x, Input y);
Output operator*(Input x, Input y);
Output operator/(Input x, Input y);
Output operator-(Input x);

/// The larger or smaller operand, or NaN if either is. At a tie, the gradient goes to `x`.
Output maximum(Input x, Input y);
Output minimum(Input x, Input y);

/// `x * y`, but 0 where `y` is 0, even if `x` is inf or NaN. Gradient rules multiply by the incoming gradient with it.
Output multiply_no_nan(Input x, Input y);
/// `x * y`, but 0 where either is 0.
Output zero_product(Input x, Input y);
/// `x / y`, but 0 where `x` is 0.
Output xdivy(Input x, Input y);

/// Comparisons and logic give bools.
Output operator<(Input x, Input y);
Output operator<=(Input x, Input y);
Output operator>(Input x, Input y);
Output operator>=(Input x, Input y);
Output equal(Input x, Input y);
Output not_equal(Input x, Input y);
Output logical_and(Input x, Input y);
Output logical_or(Input x, Input y);
Output logical_not(Input x);

/// `then` where `condition` holds, and `otherwise` elsewhere. The side not taken cannot spoil a gradient.
Output where(Input condition, Input then, Input otherwise);

/// Functions of one operand. None is overloaded, so each can be passed as an activation.
Output exp(Input x);
Output log(Input x);
Output sqrt(Input x);
Output square(Input x);
Output tanh(Input x);
Output sigmoid(Input x);
/// Its derivative at 0 is 0.
Output relu(Input x);

/// Floats round towards zero when they become integers, and anything but 0 becomes true.
Output cast(Input x, DType dtype);
template <Element T>
Output cast(Input x) {
  return cast(x, dtype_of<T>);
}

namespace detail {
/// Applies the elementwise op of that name.
Output apply_map(std::string_view op_name, const Inputs& operands, Attrs attrs = {});
}  // namespace detail

}  // namespace symgrad
