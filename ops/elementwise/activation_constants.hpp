// The numbers that the activations' loops, expansions and gradient rules share.
#pragma once

#include <numbers>

namespace symgrad::detail {

inline constexpr double selu_scale = 1.0507009873554804934;
inline constexpr double selu_alpha = 1.6732632423543772848;

/// The density of the standard normal distribution at 0.
inline constexpr double normal_peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// GELU's tanh takes gelu_linear x + gelu_cubic x³.
inline constexpr double gelu_linear = 2 * normal_peak;
inline constexpr double gelu_cubic = 0.044715 * gelu_linear;

/// Beyond this magnitude, the gates of GELU, SiLU and Mish are 0 or 1. Their gradients clip x to it, to avoid inf times
/// 0.
inline constexpr float gate_limit = 1000;

}  // namespace symgrad::detail
