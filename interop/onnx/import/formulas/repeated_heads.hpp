#pragma once

#include "matcher.hpp"

namespace symgrad::detail::onnx_import {

/// For `x` of shape [..., heads, keys, width] in which each head of another value is repeated in place, as models with
/// grouped heads export it: that value, as [..., its heads, 1, keys, width]. `x` may have its last two axes swapped.
std::optional<Output> before_repeated_heads(const Matcher& match, const Output& x, bool is_transposed);

}  // namespace symgrad::detail::onnx_import
