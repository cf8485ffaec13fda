#pragma once

#include <cstddef>
#include <cstdint>

namespace symgrad::detail {

/// A loop may round its count up to a multiple of this many elements, so it needs no remainder loop.
inline constexpr std::int64_t map_lanes = 16;

/// An operand of a loop.
struct MapSlot {
  const std::byte* data;
  std::int64_t mask;  // All ones or, for a scalar, zero. `data` then holds `map_lanes` copies of it.

  /// The elements from `index`, which is a multiple of the number to be read.
  template <class T>
  const T* at(std::int64_t index) const {
    return reinterpret_cast<const T*>(data + (index * std::int64_t{sizeof(T)} & mask));
  }
};

/// One element of any dtype, in the low bytes.
using Word = std::uint64_t;

struct MapInstruction;
struct NodeData;

/// Applies an op to `count` elements. The output may be the same memory as an input.
using MapLoop = void (*)(const MapInstruction& op, const MapSlot* in, std::byte* out, std::int64_t count);
/// Applies an op to one element.
using MapScalar = Word (*)(const MapInstruction& op, Word x, Word y, Word z);
/// Records what an op does to the traced values `in`, and returns its result. See loops/trace.hpp.
using MapTrace = int (*)(const MapInstruction& op, const int* in);

/// The laws that an op obeys, for reasoning about a formula without knowing all of its inputs.
enum class MapAlgebra : std::uint8_t {
  none,
  sum,         // It is x + y, so x + 0 and 0 + x are x.
  difference,  // It is x - y, so x - 0 is x.
  product,     // x * 1 and 1 * x are x. With a finite x, x * 0 and 0 * x are 0.
  quotient,    // x / 1 is x.
  choice       // Operand 1 if the bool operand 0 is true, and otherwise operand 2.
};

/// One elementwise op for one dtype. All its functions give the same bits.
struct MapInstruction {
  const char* name = nullptr;
  MapLoop loop = nullptr;      // Null if the op must be expanded.
  MapScalar scalar = nullptr;  // Optional: quicker than a loop over one element.
  MapTrace trace = nullptr;    // Null if the op calls a function for each element.
  double parameter = 0;        // The op's attr, if it has one.
  double cost = 0.02;          // Roughly, in nanoseconds per element.
  MapAlgebra algebra = MapAlgebra::none;
  std::uint8_t zero_guards = 0;  // A bit for each operand whose 0 gives 0, whatever the others are.
  std::uint8_t factors = 0;      // A bit for each other operand whose 0 gives 0 if the rest are finite numbers.
  /// The node and the function of a user's op, whose loop may throw and never runs past `count`.
  const NodeData* node = nullptr;
  const void* function = nullptr;

  bool may_fail() const { return node != nullptr; }
  bool operator==(const MapInstruction&) const = default;
};

}  // namespace symgrad::detail
