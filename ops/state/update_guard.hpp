#pragma once

#include "../../autodiff/graph/prepare_context.hpp"
#include "compiled_formula.hpp"

namespace symgrad::detail {

/// A kernel that runs the formula of a dense update, stores nothing, and throws NonFinite if a result is inf or NaN.
/// The node's inputs are those of the update.
void prepare_update_guard(PrepareContext& c, const CompiledFormula& formula);

}  // namespace symgrad::detail
