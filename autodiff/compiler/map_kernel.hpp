// The one kernel behind every elementwise op, alone or fused.
#pragma once

#include "../cpu/map_program.hpp"
#include "../graph/body.hpp"

namespace symgrad::detail {

/// Translates a body of map ops and scalar constants. The constants are appended to `constants`, and become inputs
/// after the arguments. The first `in_place` results may overwrite the arguments of the same number.
MapProgram compile_map(const Body& body, std::vector<Tensor>& constants, int in_place = 0);

/// The strides with which an input is read when it is broadcast to `shape`.
Dims broadcast_strides(const Shape& input_shape, const Dims& input_strides, const Shape& shape);

/// Runs `program` from the node's inputs, followed by `constants`, to its outputs. Both must outlive the kernel.
void prepare_map(PrepareContext& c, const MapProgram& program, std::span<const Tensor> constants = {});

/// The kernel of a node whose op has the map form.
void prepare_single_map(PrepareContext& c);

/// A region of map ops over one shape, held as a body.
const OpDef& fused_op();

}  // namespace symgrad::detail
