#pragma once

#include <span>

#include "../../autodiff/compiler/kernels/formula.hpp"

namespace symgrad::detail {

/// What is known about a term of a formula, whatever finite value its first read, the variable, has.
struct TermFacts {
  enum class Dependence : std::uint8_t { none, equals_variable, unknown };

  Dependence dependence = Dependence::none;
  Word value = 0;  // Where there is no dependence.
};

/// `facts` has an entry for each term, and those of the other reads have their values. Fills in the rest.
void analyze_formula(const Formula& formula, std::span<TermFacts> facts);

}  // namespace symgrad::detail
