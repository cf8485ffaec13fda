// The bases of the structs that define elementwise ops, and how such structs become the rows of a table.
#pragma once

#include <array>

#include "../../autodiff/loops/map_traits.hpp"
#include "map_ops.hpp"

namespace symgrad::detail {

/// The dtypes of an op, by their name in a signature and as C++ types.
template <class... Members>
struct DTypeSet {
  template <class T>
  static constexpr bool has = (std::same_as<T, Members> || ...);
};
struct Floats : DTypeSet<float, double> {
  static constexpr auto dtypes = "float";
};
struct Signed : DTypeSet<float, double, std::int32_t, std::int64_t> {
  static constexpr auto dtypes = "signed";
};
struct Numbers : DTypeSet<float, double, std::int32_t, std::int64_t, std::uint8_t> {
  static constexpr auto dtypes = "number";
};
struct Integers : DTypeSet<std::int32_t, std::int64_t, std::uint8_t> {
  static constexpr auto dtypes = "integer";
};
struct Bools : DTypeSet<bool> {
  static constexpr auto dtypes = "bool";
};
struct AllDTypes : DTypeSet<float, double, std::int32_t, std::int64_t, std::uint8_t, bool> {
  static constexpr auto dtypes = "number|bool";
};

template <class Set, int Arity>
struct MapDefaults : Set, MapTraits<Arity> {
  static constexpr bool broadcasts = true;
  static constexpr bool is_internal = false;
  static constexpr double attr_default = 0;
  static constexpr Extent (*on_extents)(Extent, Extent) = nullptr;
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

/// `Functions<F, T>::instruction()` is the op `F` for the element type `T`.
template <template <class...> class Functions, class F>
MapInstruction instruction_of(DType dtype) {
  return with_element(dtype, []<class T>(T) {
    if constexpr (F::template has<T>) return Functions<F, T>::instruction();
    if constexpr (!F::template has<T>) return MapInstruction();
  });
}

/// One row for each struct.
template <template <class...> class Functions, class... F>
inline constexpr std::array<MapOp, sizeof...(F)> map_table = {MapOp{.name = F::name,
                                                                    .arguments = F::arguments,
                                                                    .dtypes = F::dtypes,
                                                                    .broadcasts = F::broadcasts,
                                                                    .is_internal = F::is_internal,
                                                                    .attr = F::attr,
                                                                    .attr_default = F::attr_default,
                                                                    .on_extents = F::on_extents,
                                                                    .instruction = instruction_of<Functions, F>}...};

}  // namespace symgrad::detail
