// The LU factorisation, and what solves, inverses and determinants expand into. The factorisation is then a node like
// any other: factorisations of the same matrix merge, and that of a loop-invariant matrix is hoisted. It cannot fail,
// so only a use reports a singular matrix. These ops have no gradients, so they are for the compiler alone.
#pragma once

#include "solve.hpp"

namespace symgrad::detail {

enum class IfSingular { fail, go_on };

/// With `IfSingular::go_on`, a pivot of zero is replaced by 1.
Output solve_by_lu(const Output& a, const Output& b, bool adjoint, IfSingular if_singular);

LogDeterminant log_determinant_by_lu(const Output& a);

}  // namespace symgrad::detail
