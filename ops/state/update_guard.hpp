#pragma once

#include "../../autodiff/cpu/map_program.hpp"
#include "../../autodiff/graph/prepare_context.hpp"

namespace symgrad::detail {

/// A kernel that runs the formula of a dense update, stores nothing, and throws NonFinite if a result is inf or NaN.
/// The node's inputs are those of the update. The program's last inputs are `constants`.
void prepare_update_guard(PrepareContext& c, const MapProgram& program, std::span<const Tensor> constants);

}  // namespace symgrad::detail
