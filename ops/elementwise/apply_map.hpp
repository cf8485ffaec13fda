// The way to the elementwise ops that have no function of their own.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// Applies the elementwise op of that name.
Output apply_map(std::string_view op_name, const Inputs& operands, Attrs attrs = {});

}  // namespace symgrad::detail
