#pragma once

#include "../known_values.hpp"

namespace symgrad::detail::onnx_import {

/// If `value` ends a GELU, a SiLU, a norm or attention that an exporter wrote out, the same value from symgrad's own
/// op, whose gradient is cheaper and keeps less in memory. Otherwise `value`. It has to happen before gradients are
/// built.
Output as_one_op(const Output& value, KnownValues& known);

}  // namespace symgrad::detail::onnx_import
