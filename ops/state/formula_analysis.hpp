#pragma once

#include <span>

#include "../../autodiff/compiler/kernels/formula.hpp"

namespace symgrad::detail {

/// What is known about a term of a formula, whatever finite value the variable has. Its master copy counts as it.
struct TermFacts {
  enum class Dependence : std::uint8_t { none, equals_variable, unknown };

  Dependence dependence = Dependence::none;
  Word value = 0;  // Where there is no dependence.
};

/// `facts` has an entry for each term, and those of the reads from `first_slot` on have their values. Fills in the
/// rest.
void analyze_formula(const Formula& formula, int first_slot, std::span<TermFacts> facts);

}  // namespace symgrad::detail
