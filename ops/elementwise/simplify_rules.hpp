#pragma once

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// The `simplify` rule of the elementwise op of that name. Each gives the same values as the node that it replaces,
/// apart from the sign of a zero.
std::function<std::optional<Outputs>(const SimplifyContext&)> simplify_rule_for(std::string_view op_name);

}  // namespace symgrad::detail
