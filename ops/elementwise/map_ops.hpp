// The tables through which the structs of map_structs.hpp become ops.
#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "../../autodiff/cpu/map_instruction.hpp"
#include "../../autodiff/graph/extent.hpp"
#include "../../autodiff/loops/cast.hpp"

namespace symgrad {
struct OpDef;
}

namespace symgrad::detail {

struct MapOp {
  const char* name;
  const char* arguments;   // A signature without its constraints. The loops are chosen by the dtype of the last input.
  const char* dtypes;      // What `T` may be.
  bool broadcasts = true;  // Otherwise the operands must have one shape.
  std::uint8_t zero_guards = 0;  // These two as in MapInstruction.
  std::uint8_t factors = 0;
  bool is_internal = false;    // It is never imported or differentiated, so it is not in the table of ops.
  const char* attr = nullptr;  // A float attr that the loops get as their parameter.
  double attr_default = 0;
  Extent (*on_extents)(Extent, Extent) = nullptr;  // For shape arithmetic.
  MapInstruction (*instruction)(DType) = nullptr;  // Where there is no loop, the op's expansion runs.
};

struct ArithmeticOps {
  std::span<const MapOp> ops;
};

struct FunctionOps {
  std::span<const MapOp> ops;
};

struct ActivationOps {
  std::span<const MapOp> ops;
};

struct SpecialOps {
  std::span<const MapOp> ops;
};

struct LogicOps {
  std::span<const MapOp> ops;
};

/// The ops that take one element at a time, and so are not compiled for each instruction set.
std::span<const MapOp> scalar_ops();
std::span<const MapOp> scalar_special_ops();

/// FloorDiv for shape arithmetic. The result is opaque unless the divisor is certainly positive, so that the check for
/// division by zero is not folded away.
Extent floor_quotient(Extent x, Extent y);

/// TensorFlow's other names for some ops, as {synonym, op}.
inline constexpr std::pair<const char*, const char*> map_synonyms[] = {
    {"Add", "AddV2"}, {"Inv", "Reciprocal"}, {"Rint", "Round"}, {"Mod", "TruncateMod"}};

/// The elementwise op of that name, which must exist.
const OpDef& map_op(std::string_view name);

/// The instruction of an op that has no attr, for operands of that dtype.
MapInstruction map_instruction(std::string_view name, DType dtype);

}  // namespace symgrad::detail
