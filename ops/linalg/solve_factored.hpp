// Simplify rules that split an op into an LU factorisation and its use. The factorisation is then a node like any
// other: those of one matrix merge, and one of a constant matrix leaves a loop. It cannot fail, so only a use reports
// a singular matrix.
#pragma once

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

std::optional<Outputs> solve_from_factors(const SimplifyContext& c);
std::optional<Outputs> inverse_from_factors(const SimplifyContext& c);
std::optional<Outputs> log_determinant_from_factors(const SimplifyContext& c);

}  // namespace symgrad::detail
