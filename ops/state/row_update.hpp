#pragma once

#include "../../autodiff/cpu/map_program.hpp"
#include "../../autodiff/graph/prepare_context.hpp"

namespace symgrad::detail {

/// A variable and its slots.
inline constexpr int most_updated_variables = 8;

/// The kernel of a sparse update. The node's inputs are the variables, the gradient's rows, the scalars of `program`
/// and the rows' indices. If the attr `makes_gradient` is set, the gradient comes as terms to be summed, and their
/// sources, starts and weights follow the indices. The program's last inputs are `constants`.
///
/// An exact update also runs with a zero gradient on the slots' stored rows and on their backgrounds. It visits the
/// rest of the table only if that would move it.
void prepare_row_update(PrepareContext& c, const MapProgram& program, std::span<const Tensor> constants, bool lazy);

}  // namespace symgrad::detail
