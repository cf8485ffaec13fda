#pragma once

#include <span>

#include "../../autodiff/compiler/kernels/formula.hpp"

namespace symgrad::detail {

/// What is known about a term of a formula, whatever finite value the variable has. A master copy counts as the
/// variable.
struct TermFacts {
  enum class Dependence : std::uint8_t { none, equals_variable, unknown };

  Dependence dependence = Dependence::none;
  Word value = 0;  // Its value, if it does not depend on the variable.
};

/// Propagates constants through a formula. `facts` has an entry for each term. The caller sets the values of the reads
/// from `first_slot` on, and this fills in the rest.
void analyze_formula(const Formula& formula, int first_slot, std::span<TermFacts> facts);

}  // namespace symgrad::detail
