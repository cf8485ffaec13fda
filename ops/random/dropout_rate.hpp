#pragma once

#include <optional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// The rate for a dropout of `value`, checked to be a scalar in [0, 1), and never a 16-bit float. None for a constant
/// 0.
std::optional<Output> dropout_rate(const Input& rate, const Output& value);

}  // namespace symgrad::detail
