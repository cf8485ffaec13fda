#pragma once

#include "../known_values.hpp"

namespace symgrad::detail::onnx_import {

/// If `value` is the result of a GELU, SiLU, norm or attention that an exporter wrote out, returns the same value from
/// symgrad's fused op, whose gradient takes less time and memory. Otherwise returns `value`.
Output as_one_op(const Output& value, KnownValues& known);

}  // namespace symgrad::detail::onnx_import
