#pragma once

#include "../cpu/map_instruction.hpp"
#include "../tensor/dtype.hpp"

namespace symgrad::detail {

struct CastKernels {
  MapInstruction (*between)(DType from, DType to);
};

MapInstruction cast_instruction(DType from, DType to);

/// Converts `count` elements as the op Cast does. The two arrays must not overlap.
void cast_elements(DType from, const std::byte* elements, std::int64_t count, DType to, std::byte* results);

}  // namespace symgrad::detail
