// A dense update that computes its own gradient, the product transpose(x) dy. It has x in the gradient's place among
// its inputs, and dy last.
#pragma once

#include "../../autodiff/graph/op_def.hpp"
#include "compiled_formula.hpp"

namespace symgrad::detail {

/// Returns {x, dy} if `gradient` is such a product, and large enough for this to pay. Otherwise nothing.
Outputs factors_of(const Output& gradient);

Extents shape_of_product(InferContext& c);

void prepare_product_update(PrepareContext& c, const CompiledFormula& formula);

}  // namespace symgrad::detail
