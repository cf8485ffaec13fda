#pragma once

#include <span>

#include "../../autodiff/cpu/map_machine.hpp"

namespace symgrad::detail {

/// How a value of a formula depends on its input 0, the variable.
enum class Dependence : std::uint8_t { none, equals_variable, unknown };

/// Runs `program` on the other inputs that `machine` has, and proves what it can about each slot for every finite
/// variable of that dtype. Where the dependence is `none`, the slot then holds its value.
void analyze_formula(const MapProgram& program, MapMachine& machine, DType dtype, std::span<Dependence> slots);

}  // namespace symgrad::detail
