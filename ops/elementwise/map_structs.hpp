// The bases of the structs that define elementwise ops, and how such structs become the rows of a table.
//
//     SYMGRAD_MAP(Square, Unary<Numbers>) {
//       static auto apply(auto x) { return x * x; }
//     };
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
  static constexpr std::uint8_t factors = 0;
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
struct Ternary : MapDefaults<Set, 3> {
  static constexpr auto arguments = "x: T, y: T, z: T -> output: T";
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

template <template <class...> class Functions, class F>
constexpr MapOp row_of() {
  return {.name = F::name,
          .arguments = F::arguments,
          .dtypes = F::dtypes,
          .broadcasts = F::broadcasts,
          .zero_guards = F::zero_guards,
          .factors = F::factors,
          .is_internal = F::is_internal,
          .attr = F::attr,
          .attr_default = F::attr_default,
          .on_extents = F::on_extents,
          .instruction = instruction_of<Functions, F>};
}

namespace {

/// `MapAt<Count>::Map` is the struct that SYMGRAD_MAP defined when `__COUNTER__` was `Count`.
template <int Count>
struct MapAt {};

/// The table's rows: one for each struct of the consecutive counter values that end just before `End`.
template <template <class...> class Functions, int End, class... F>
constexpr auto rows_before() {
  if constexpr (requires { typename MapAt<End - 1>::Map; }) {
    return rows_before<Functions, End - 1, typename MapAt<End - 1>::Map, F...>();
  } else {
    return std::array{row_of<Functions, F>()...};
  }
}

template <template <class...> class Functions, int End>
constexpr auto map_table = rows_before<Functions, End>();

}  // namespace
}  // namespace symgrad::detail

/// Starts the struct of the op `Name`, in an unnamed namespace of symgrad::detail, and enters it in its file's table.
#define SYMGRAD_MAP(Name, Base)         \
  struct Name;                          \
  template <>                           \
  struct MapAt<__COUNTER__> {           \
    using Map = Name;                   \
  };                                    \
  struct Named##Name : Base {           \
    static constexpr auto name = #Name; \
  };                                    \
  struct Name : Named##Name

/// The table of the file's structs. `Functions` is simd::VectorFunctions or ScalarFunctions. It uses up a counter
/// value, and that gap separates the tables of the files in a unity build.
#define SYMGRAD_MAPS_ABOVE(Functions) map_table<Functions, __COUNTER__>
