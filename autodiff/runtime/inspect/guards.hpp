// What SessionOptions::check_numerics adds to a healthy run.
#pragma once

#include "../../compiler/program.hpp"

namespace symgrad::detail {

/// Makes a program, whose writes are chained, throw NonFinite before its commit if a result or a new value of a
/// variable would hold inf or NaN.
Program add_guards(const Program& program);

/// What a guard throws. The search for the cause comes later.
[[noreturn]] void throw_non_finite(const NodeData& node);

/// False if it holds inf or NaN.
bool is_finite(const Tensor& tensor);

}  // namespace symgrad::detail
