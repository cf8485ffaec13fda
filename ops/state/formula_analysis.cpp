#include "formula_analysis.hpp"

#include <algorithm>
#include <cstring>

namespace symgrad::detail {
namespace {

using Dependence = TermFacts::Dependence;

Dependence dependence_of(const Term& term, std::span<const TermFacts> facts) {
  const auto operand = [&](int i) { return facts[term.operands[i]].dependence; };
  // True if operand `i` is this number and the other is the variable, whose dtype both then have.
  const auto is_beside_variable = [&](int i, double number) {
    if (operand(i) != Dependence::none || operand(1 - i) != Dependence::equals_variable) return false;
    return with_float(term.dtype, [&]<class T>(T value) {
      std::memcpy(&value, &facts[term.operands[i]].value, sizeof(T));
      return value == number;
    });
  };
  const auto has_beside_variable = [&](double number) {
    return is_beside_variable(0, number) || is_beside_variable(1, number);
  };
  switch (term.op.algebra) {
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
      if (operand(0) == Dependence::none) return operand((facts[term.operands[0]].value & 0xFF) != 0 ? 1 : 2);
      if (operand(1) == Dependence::equals_variable && operand(2) == operand(1)) return operand(1);
      break;
    case MapAlgebra::none:
      break;
  }
  const auto is_settled = [&](int number) { return facts[number].dependence == Dependence::none; };
  return std::ranges::all_of(term.operands, is_settled) ? Dependence::none : Dependence::unknown;
}

}  // namespace

void analyze_formula(const Formula& formula, int first_slot, std::span<TermFacts> facts) {
  // Any finite number can stand for the variable, since only the values that do not depend on it are read.
  for (int i = 0; i < first_slot; ++i) {
    facts[i] = {Dependence::equals_variable, loops::word_of(1, formula.terms[i].dtype)};
  }
  for (std::size_t t = formula.reads; t < formula.terms.size(); ++t) {
    const Term& term = formula.terms[t];
    std::array<Word, 3> operands = {};
    std::array<std::int64_t, 3> sizes = {};
    for (int i = 0; i < term.operands.size(); ++i) {
      operands[i] = facts[term.operands[i]].value;
      sizes[i] = size_of(formula.terms[term.operands[i]].dtype);
    }
    const bool is_constant = term.source == Term::Source::constant;
    const bool widens = term.operands.size() == 1 && is_short_float(formula.terms[term.operands[0]].dtype) &&
                        term.dtype == DType::float32;
    facts[t] = {widens ? facts[term.operands[0]].dependence : dependence_of(term, facts),
                is_constant ? term.number : loops::apply_to_scalars(term.op, operands, sizes)};
  }
}

}  // namespace symgrad::detail
