#pragma once

#include "matcher.hpp"

namespace symgrad::detail::onnx_import {

/// Matches the repetition of heads in grouped-query attention. `x` is [..., heads, keys, width], with its last two axes
/// swapped if `is_transposed`. Returns the value before the repetition, as [..., key heads, 1, keys, width].
std::optional<Output> before_repeated_heads(const Matcher& match, const Output& x, bool is_transposed);

}  // namespace symgrad::detail::onnx_import
