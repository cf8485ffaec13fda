// Makes the loop, the scalar function and the trace of an elementwise op from one struct, in a *.simd.cpp file.
//
// `apply` gets vectors for floats, plain values for other dtypes or if the struct sets `on_scalars`, and traced values
// for the emitter.
#pragma once

#include "../cpu/simd_math.hpp"
#include "map_traits.hpp"
#include "trace.hpp"

namespace symgrad::detail::simd {

/// The baseline has no emitter.
inline constexpr bool has_traces = isa != Isa::baseline;

template <class T>
SYMGRAD_INLINE T from_word(Word word) {
  T element;
  std::memcpy(&element, &word, sizeof(T));
  return element;
}

template <class T>
SYMGRAD_INLINE Word to_word(T element) {
  Word word = 0;
  std::memcpy(&word, &element, sizeof(T));
  return word;
}

template <class F, class T, class Operands = std::make_integer_sequence<int, F::arity>>
struct VectorFunctions;

template <class F, class T, int... I>
struct VectorFunctions<F, T, std::integer_sequence<int, I...>> {
  using Stored = std::conditional_t<std::same_as<T, bool>, Bool, T>;
  using Out = std::conditional_t<F::gives_bool, Bool, Stored>;
  template <int Input>
  using In = std::conditional_t<F::takes_condition && Input == 0, Bool, Stored>;
  static constexpr bool takes_vectors = std::floating_point<T> && !F::on_scalars;

  template <class V, class... Operands>
  SYMGRAD_INLINE static auto apply([[maybe_unused]] V parameter, Operands... operands) {
    if constexpr (F::attr != nullptr) return F::apply(operands..., parameter);
    if constexpr (F::attr == nullptr) return F::apply(operands...);
  }

  __attribute__((flatten)) static void loop(const MapInstruction& op, const MapSlot* slots, std::byte* results,
                                            std::int64_t count) {
    const MapSlot in[] = {slots[I]...};
    const auto parameter = static_cast<Stored>(op.parameter);
    auto* out = reinterpret_cast<Out*>(results);
    if constexpr (takes_vectors) {
      constexpr int step = F::is_short ? map_lanes : lanes<T>;
      for (std::int64_t i = 0; i < count; i += step) {
        const T* from[] = {in[I].template at<T>(i)...};
        SYMGRAD_UNROLL
        for (int v = 0; v < step; v += lanes<T>)
          store<T>(out + i + v, apply(Batch<T>(parameter), load(from[I] + v)...));
      }
    } else {
      const auto on_lanes = [parameter](Out* to, const auto*... from) {
        SYMGRAD_INDEPENDENT
        for (int lane = 0; lane < map_lanes; ++lane) to[lane] = static_cast<Out>(apply(parameter, from[lane]...));
      };
      for (std::int64_t i = 0; i < count; i += map_lanes) on_lanes(out + i, in[I].template at<In<I>>(i)...);
    }
  }

  __attribute__((flatten)) static Word scalar(const MapInstruction& op, Word x, Word y, Word z) {
    const Word in[] = {x, y, z};
    const auto parameter = static_cast<Stored>(op.parameter);
    if constexpr (takes_vectors) {
      return to_word(apply(Batch<T>(parameter), Batch<T>(from_word<T>(in[I]))...).get(0));
    } else {
      return to_word(static_cast<Out>(apply(parameter, from_word<In<I>>(in[I])...)));
    }
  }

  static int trace(const MapInstruction& op, const int* in) {
    using loops::Traced;
    const auto parameter = F::attr != nullptr ? Traced<T>(static_cast<T>(op.parameter)) : Traced<T>();
    return apply(parameter, Traced<std::conditional_t<F::takes_condition && I == 0, bool, T>>::of(in[I])...).id;
  }

  static constexpr MapInstruction instruction() {
    MapInstruction op = {.name = F::name,
                         .loop = loop,
                         .cost = F::cost * (sizeof(T) == 8 ? 3 : 1),
                         .algebra = F::algebra,
                         .zero_guards = F::zero_guards};
    if constexpr (F::is_short || !takes_vectors) op.scalar = scalar;
    // Traced bytes are held in wider lanes, where their arithmetic would not wrap.
    constexpr bool wraps = std::same_as<T, std::uint8_t> && !F::on_scalars;
    if constexpr (has_traces && F::template is_traced<T> && !wraps) op.trace = trace;
    return op;
  }
};

}  // namespace symgrad::detail::simd
