#pragma once

#include "../../autodiff/graph/prepare_context.hpp"
#include "compiled_formula.hpp"

namespace symgrad::detail {

/// The kernel of a sparse update. The node's inputs are the variables, the gradient's rows, the formula's scalars
/// and the rows' indices. If the attr `makes_gradient` is set, the gradient comes as terms to be summed, and their
/// sources, starts and weights follow the indices.
///
/// An exact update also runs with a zero gradient on the slots' stored rows and on their backgrounds. It visits the
/// rest of the table unless the formula certainly leaves it as it is.
void prepare_row_update(PrepareContext& c, const CompiledFormula& formula, bool lazy);

}  // namespace symgrad::detail
