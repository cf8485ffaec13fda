// Builds the node of an elementwise op from its name.
#pragma once

#include <span>

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// Applies the elementwise op of that name.
Output apply_map(std::string_view op_name, const Inputs& operands, Attrs attrs = {});

Output apply_map_to(std::string_view op_name, std::span<const Input* const> operands);

/// As `apply_map`, but it copies no operand, since scalar code calls it very often.
[[gnu::noinline]] Output map_of(const char* op_name, const std::same_as<Input> auto&... operands) {
  const Input* const inputs[] = {&operands...};
  return apply_map_to(op_name, inputs);
}

}  // namespace symgrad::detail
