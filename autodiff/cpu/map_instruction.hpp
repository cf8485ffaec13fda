#pragma once

#include <cstddef>
#include <cstdint>

namespace symgrad::detail {

/// Loops get a multiple of this many elements, so they have no ragged end.
inline constexpr std::int64_t map_lanes = 16;

/// Where a value of a map program lies during one tile.
struct MapSlot {
  std::byte* data;
  // All ones or, for a scalar or a row that repeats, its bytes less one. `data` then holds enough copies of it.
  std::int64_t mask;

  /// The elements from `index`, which is a multiple of the number to be read.
  template <class T>
  T* at(std::int64_t index) const {
    return reinterpret_cast<T*>(data + (index * std::int64_t{sizeof(T)} & mask));
  }
};

struct ChainSteps;
struct MapInstruction;

/// Applies one elementwise op to `count` elements. The output may be the same memory as an input.
using MapLoop = void (*)(const MapInstruction& instruction, const MapSlot* slots, std::int64_t count);

/// The laws that an op obeys, for reasoning about a program without knowing all of its inputs.
enum class MapAlgebra : std::uint8_t {
  none,
  copy,
  sum,         // x + 0 and 0 + x are x.
  difference,  // x - 0 is x.
  product,     // x * 1 and 1 * x are x. With a finite x, x * 0 and 0 * x are 0.
  quotient,    // x / 1 is x.
  choice       // Operand 1 if the bool operand 0 is true, and otherwise operand 2.
};

/// One elementwise op, with the numbers of the slots that it reads and writes.
struct MapInstruction {
  MapLoop loop = nullptr;
  double parameter = 0;               // The op's attr, if it has one.
  double cost = 0.02;                 // Roughly, in nanoseconds per element.
  const ChainSteps* chain = nullptr;  // Set if the op is cheap enough to run in a chain.
  MapAlgebra algebra = MapAlgebra::none;
  int out = 0;
  int in[3] = {};
  int arity = 0;
};

}  // namespace symgrad::detail
