#pragma once

#include "../cpu/map_instruction.hpp"

namespace symgrad::detail {

/// Loops see a bool as a byte, which compilers vectorise better.
using Bool = std::uint8_t;

/// The base of a struct that defines an elementwise function by its `name` and its `apply`.
template <int Arity>
struct MapTraits {
  static constexpr int arity = Arity;
  static constexpr double cost = 0.02;       // Roughly, in nanoseconds for each float32 element.
  static constexpr bool is_short = false;    // A few instructions, so that it pays to unroll them.
  static constexpr bool on_scalars = false;  // `apply` takes plain floats, and the compiler vectorises it.
  static constexpr bool gives_bool = false;
  static constexpr bool takes_condition = false;  // Input 0 is a bool, whatever the others are.
  static constexpr const char* attr = nullptr;    // If set, `apply` gets that attr as one more argument.
  static constexpr MapAlgebra algebra = MapAlgebra::none;
  static constexpr std::uint8_t zero_guards = 0;
  /// False where `apply` calls the C library for each element.
  template <class T>
  static constexpr bool is_traced = true;
};

}  // namespace symgrad::detail
