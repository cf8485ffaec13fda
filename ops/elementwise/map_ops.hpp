// The tables through which the structs in the *.simd.cpp files of this folder become ops.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "../../autodiff/cpu/map_instruction.hpp"
#include "../../autodiff/graph/extent.hpp"

namespace symgrad {
struct OpDef;
}

namespace symgrad::detail {

struct MapOp {
  const char* name;
  const char* arguments;  // A signature without its constraints. The loops are chosen by the dtype of the last input.
  const char* dtypes;     // What `T` may be.
  double cost;            // Roughly, in nanoseconds for each float32 element.
  const char* attr;       // A float attr that the loops get as their parameter, or null.
  double attr_default;
  Extent (*on_extents)(Extent, Extent);  // For shape arithmetic, or null.
  std::array<MapLoop, dtype_count> loops;
};

struct ArithmeticOps {
  std::span<const MapOp> ops;
};

struct FunctionOps {
  std::span<const MapOp> ops;
};

struct LogicOps {
  std::span<const MapOp> ops;
  MapLoop (*cast)(DType from, DType to);
};

/// The elementwise op of that name, which must exist.
const OpDef& map_op(std::string_view name);

}  // namespace symgrad::detail
