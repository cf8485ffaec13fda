// The derivatives of the determinant. They are polynomials, so they exist at singular matrices too.
#pragma once

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// The cofactors of `matrices[0]`, which are the gradient of its determinant, differentiated once along each of the
/// other matrices. All have one shape.
Output cofactors(const Outputs& matrices);

const OpDef& cofactors_op();

}  // namespace symgrad::detail
