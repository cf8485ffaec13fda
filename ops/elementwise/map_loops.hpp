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
#include "chain_steps.hpp"
#include "map_structs.hpp"

namespace symgrad::detail::simd {

/// `value`, except for zero where `guard` is zero.
template <class T>
SYMGRAD_INLINE Batch<T> unless_zero(Batch<T> guard, Batch<T> value) {
  return zero_where(guard == Batch<T>(0), value);
}

template <class F, class V, class... Operands>
SYMGRAD_INLINE auto apply_with_attr([[maybe_unused]] V parameter, Operands... operands) {
  if constexpr (F::attr != nullptr) return F::apply(operands..., parameter);
  if constexpr (F::attr == nullptr) return F::apply(operands...);
}

template <class F, class T, int... I>
struct VectorLoop {
  static const ChainSteps* chain()
    requires(std::floating_point<T> && !F::on_scalars && F::arity <= 2 && F::attr == nullptr && F::is_short)
  {
    return Chain<T>::template steps<F>();
  }

  __attribute__((flatten)) static void run(const MapInstruction& instruction, const MapSlot* slots,
                                           std::int64_t count) {
    using Out = std::conditional_t<F::gives_bool, Bool, T>;
    const MapSlot in[] = {slots[instruction.in[I]]...};
    const auto parameter = static_cast<T>(instruction.parameter);
    Out* out = slots[instruction.out].at<Out>(0);
    if constexpr (std::floating_point<T> && !F::on_scalars) {
      constexpr int step = F::is_short ? map_lanes : lanes<T>;
      for (std::int64_t i = 0; i < count; i += step) {
        const T* from[] = {in[I].template at<T>(i)...};
        SYMGRAD_UNROLL
        for (int v = 0; v < step; v += lanes<T>) {
          store<T>(out + i + v, apply_with_attr<F>(Batch<T>(parameter), load(from[I] + v)...));
        }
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
};

/// The rows of a table, one for each struct.
template <class... F>
inline constexpr auto map_ops = map_table<VectorLoop, F...>;

}  // namespace symgrad::detail::simd
