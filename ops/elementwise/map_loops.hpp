// Makes the loops of an elementwise op from one struct, in a *.simd.cpp file:
//
//     struct Square : Unary<Numbers> {
//       static constexpr auto name = "Square";
//       static auto apply(auto x) { return x * x; }
//     };
//
// `apply` gets vectors for floats, and plain values for other dtypes or if the struct sets `on_scalars`.
#pragma once

#include "../../autodiff/cpu/simd_math.hpp"
#include "map_ops.hpp"

namespace symgrad::detail::simd {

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
  static constexpr bool on_scalars = false;
  static constexpr bool gives_bool = false;
  static constexpr bool takes_condition = false;  // Input 0 is a bool, whatever T is.
  static constexpr const char* attr = nullptr;    // If set, `apply` gets that attr as one more argument.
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

/// `value`, except for zero where `guard` is zero.
template <class T>
SYMGRAD_INLINE Batch<T> unless_zero(Batch<T> guard, Batch<T> value) {
  return xsimd::select(guard == Batch<T>(0), Batch<T>(0), value);
}

template <class F, class V, class... Operands>
SYMGRAD_INLINE auto apply_with_attr([[maybe_unused]] V parameter, Operands... operands) {
  if constexpr (F::attr != nullptr) return F::apply(operands..., parameter);
  if constexpr (F::attr == nullptr) return F::apply(operands...);
}

template <class F, class T, int... I>
__attribute__((flatten)) void map_loop(const MapInstruction& instruction, const MapSlot* slots, std::int64_t count) {
  using Out = std::conditional_t<F::gives_bool, Bool, T>;
  const MapSlot in[] = {slots[instruction.in[I]]...};
  const auto parameter = static_cast<T>(instruction.parameter);
  Out* out = slots[instruction.out].at<Out>(0);
  if constexpr (std::floating_point<T> && !F::on_scalars) {
    for (std::int64_t i = 0; i < count; i += lanes<T>) {
      store<T>(out + i, apply_with_attr<F>(Batch<T>(parameter), load(in[I].template at<T>(i))...));
    }
  } else {
    const auto on_lanes = [parameter](Out* to, const auto*... from) {
      SYMGRAD_INDEPENDENT
      for (int lane = 0; lane < map_lanes; ++lane)
        to[lane] = static_cast<Out>(apply_with_attr<F>(parameter, from[lane]...));
    };
    for (std::int64_t i = 0; i < count; i += map_lanes) {
      on_lanes(out + i, in[I].template at<std::conditional_t<F::takes_condition && I == 0, Bool, T>>(i)...);
    }
  }
}

template <class F, class T>
constexpr MapLoop loop_for() {
  using Stored = std::conditional_t<std::same_as<T, bool>, Bool, T>;
  if constexpr (!F::has(dtype_of<T>)) {
    return nullptr;
  } else if constexpr (F::arity == 1) {
    return map_loop<F, Stored, 0>;
  } else if constexpr (F::arity == 2) {
    return map_loop<F, Stored, 0, 1>;
  } else {
    return map_loop<F, Stored, 0, 1, 2>;
  }
}

/// The rows of a table, one for each struct.
template <class... F>
inline constexpr std::array<MapOp, sizeof...(F)> map_ops = {
    MapOp{F::name,
          F::arguments,
          F::dtypes,
          F::cost,
          F::attr,
          F::attr_default,
          F::on_extents,
          {loop_for<F, float>(), loop_for<F, double>(), loop_for<F, std::int32_t>(), loop_for<F, std::int64_t>(),
           loop_for<F, std::uint8_t>(), loop_for<F, bool>()}}...};

}  // namespace symgrad::detail::simd
