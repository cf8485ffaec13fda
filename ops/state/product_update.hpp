// A dense update that multiplies out its own gradient, transpose(x) dy. It has x in the gradient's place among its
// inputs, and dy last.
#pragma once

#include "../../autodiff/cpu/map_program.hpp"
#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// x and dy, if `gradient` is such a product, and large enough to gain. Otherwise nothing.
Outputs factors_of(const Output& gradient);

Extents shape_of_product(InferContext& c);

/// The program's last inputs are `constants`.
void prepare_product_update(PrepareContext& c, const MapProgram& program, std::span<const Tensor> constants);

}  // namespace symgrad::detail
