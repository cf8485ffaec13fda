#include "formula_analysis.hpp"

#include <algorithm>

namespace symgrad::detail {
namespace {

Dependence dependence_of(const MapInstruction& op, const MapSlot* values, DType dtype,
                         std::span<const Dependence> slots) {
  const auto operand = [&](int i) { return slots[op.in[i]]; };
  // True if operand `i` is this number and the other is the variable, whose dtype both then have.
  const auto is_beside_variable = [&](int i, double number) {
    if (operand(i) != Dependence::none || operand(1 - i) != Dependence::equals_variable) return false;
    return with_float(dtype, [&]<class T>(T) { return *values[op.in[i]].at<T>(0) == number; });
  };
  const auto has_beside_variable = [&](double number) {
    return is_beside_variable(0, number) || is_beside_variable(1, number);
  };
  switch (op.algebra) {
    case MapAlgebra::copy:
      return operand(0);
    case MapAlgebra::sum:
      if (has_beside_variable(0)) return Dependence::equals_variable;
      break;
    case MapAlgebra::difference:
      if (is_beside_variable(1, 0)) return Dependence::equals_variable;
      break;
    case MapAlgebra::product:
      if (has_beside_variable(0)) return Dependence::none;
      if (has_beside_variable(1)) return Dependence::equals_variable;
      break;
    case MapAlgebra::quotient:
      if (is_beside_variable(1, 1)) return Dependence::equals_variable;
      break;
    case MapAlgebra::choice:
      if (operand(0) == Dependence::none) return operand(*values[op.in[0]].at<std::uint8_t>(0) != 0 ? 1 : 2);
      break;
    case MapAlgebra::none:
      break;
  }
  const auto is_settled = [&](int slot) { return slots[slot] == Dependence::none; };
  return std::all_of(op.in, op.in + op.arity, is_settled) ? Dependence::none : Dependence::unknown;
}

}  // namespace

void analyze_formula(const MapProgram& program, MapMachine& machine, DType dtype, std::span<Dependence> slots) {
  // Any finite number can stand for the variable, since only the values that do not depend on it are read.
  with_float(dtype, [&]<class T>(T) { std::fill_n(reinterpret_cast<T*>(machine.register_of(0)), map_lanes, T(1)); });
  machine.point(0, machine.register_of(0));
  std::ranges::fill(slots, Dependence::none);
  slots[0] = Dependence::equals_variable;
  for (const MapInstruction& op : program.instructions) {
    slots[op.out] = dependence_of(op, machine.slots(), dtype, slots);
    op.loop(op, machine.slots(), map_lanes);
  }
}

}  // namespace symgrad::detail
