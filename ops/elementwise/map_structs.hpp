// The bases of the structs that define elementwise ops, and how such structs become the rows of a table.
#pragma once

#include "map_ops.hpp"

namespace symgrad::detail {

/// Loops see a bool as a byte, which compilers vectorise better.
using Bool = std::uint8_t;

/// The dtypes of an op, by their name in a signature and as one bit for each DType.
template <unsigned Bits>
struct DTypeSet {
  static constexpr bool has(DType dtype) { return (Bits >> static_cast<int>(dtype) & 1) != 0; }
};
struct Floats : DTypeSet<0b000011> {
  static constexpr auto dtypes = "float";
};
struct Signed : DTypeSet<0b001111> {
  static constexpr auto dtypes = "signed";
};
struct Numbers : DTypeSet<0b011111> {
  static constexpr auto dtypes = "number";
};
struct Integers : DTypeSet<0b011100> {
  static constexpr auto dtypes = "integer";
};
struct Bools : DTypeSet<0b100000> {
  static constexpr auto dtypes = "bool";
};
struct AllDTypes : DTypeSet<0b111111> {
  static constexpr auto dtypes = "number|bool";
};

template <class Set, int Arity>
struct MapDefaults : Set {
  static constexpr int arity = Arity;
  static constexpr double cost = 0.02;
  static constexpr bool is_short = false;  // A few instructions, so that it pays to repeat them in chains.
  static constexpr bool on_scalars = false;
  static constexpr bool gives_bool = false;
  static constexpr bool takes_condition = false;  // Input 0 is a bool, whatever T is.
  static constexpr bool broadcasts = true;
  static constexpr bool is_internal = false;
  static constexpr const char* attr = nullptr;  // If set, `apply` gets that attr as one more argument.
  static constexpr double attr_default = 0;
  static constexpr Extent (*on_extents)(Extent, Extent) = nullptr;
  static constexpr MapAlgebra algebra = MapAlgebra::none;
};

template <class Set>
struct Unary : MapDefaults<Set, 1> {
  static constexpr auto arguments = "x: T -> y: T";
};

template <class Set>
struct Binary : MapDefaults<Set, 2> {
  static constexpr auto arguments = "x: T, y: T -> z: T";
};

template <class Set>
struct Comparison : MapDefaults<Set, 2> {
  static constexpr auto arguments = "x: T, y: T -> z: bool";
  static constexpr bool on_scalars = true;
  static constexpr bool gives_bool = true;
};

template <class Loop>
constexpr MapOp::Loop loop_of() {
  if constexpr (requires { Loop::chain(); }) {
    return {Loop::run, Loop::chain};
  } else {
    return {Loop::run};
  }
}

/// `Loop<F, T, I...>::run` is the loop of `F` for the element type `T` and the inputs `I`.
template <template <class, class, int...> class Loop, class F, class T>
constexpr MapOp::Loop loop_for() {
  using Stored = std::conditional_t<std::same_as<T, bool>, Bool, T>;
  if constexpr (!F::has(dtype_of<T>)) {
    return {};
  } else if constexpr (F::arity == 1) {
    return loop_of<Loop<F, Stored, 0>>();
  } else if constexpr (F::arity == 2) {
    return loop_of<Loop<F, Stored, 0, 1>>();
  } else {
    return loop_of<Loop<F, Stored, 0, 1, 2>>();
  }
}

/// One row for each struct.
template <template <class, class, int...> class Loop, class... F>
inline constexpr std::array<MapOp, sizeof...(F)> map_table = {MapOp{
    .name = F::name,
    .arguments = F::arguments,
    .dtypes = F::dtypes,
    .broadcasts = F::broadcasts,
    .is_internal = F::is_internal,
    .cost = F::cost,
    .attr = F::attr,
    .attr_default = F::attr_default,
    .on_extents = F::on_extents,
    .algebra = F::algebra,
    .loops = {loop_for<Loop, F, float>(), loop_for<Loop, F, double>(), loop_for<Loop, F, std::int32_t>(),
              loop_for<Loop, F, std::int64_t>(), loop_for<Loop, F, std::uint8_t>(), loop_for<Loop, F, bool>()}}...};

}  // namespace symgrad::detail
