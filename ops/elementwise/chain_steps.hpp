// The steps of map_chain.hpp, made from the struct of an elementwise op.
#pragma once

#include "../../autodiff/cpu/map_chain.hpp"
#include "../../autodiff/cpu/simd.hpp"

namespace symgrad::detail::simd {

/// Up to eight vectors are passed in registers.
template <class T>
inline constexpr int chain_vectors = std::min<int>(8, most_chain_block_bytes / sizeof(Batch<T>));

template <class T, class Vectors = std::make_integer_sequence<int, chain_vectors<T>>>
struct Chain;

template <class T, int... V>
struct Chain<T, std::integer_sequence<int, V...>> {
  template <int>
  using Vector = Batch<T>;
  using Step = void (*)(const ChainLink*, const MapSlot*, std::int64_t, Vector<V>...);

  template <class F, int Operand>
  __attribute__((flatten)) static void step(const ChainLink* link, const MapSlot* slots, std::int64_t at,
                                            Vector<V>... block) {
    if (link->load != ChainLink::none) {
      const T* from = slots[link->load].at<T>(at);
      ((block = load(from + V * lanes<T>)), ...);
    }
    if constexpr (F::arity == 1) {
      ((block = F::apply(block)), ...);
    } else {
      const T* other = slots[link->other].at<T>(at);
      if constexpr (Operand == 0) ((block = F::apply(block, load(other + V * lanes<T>))), ...);
      if constexpr (Operand == 1) ((block = F::apply(load(other + V * lanes<T>), block)), ...);
    }
    if (link->store != ChainLink::none) {
      T* to = reinterpret_cast<T*>(slots[link->store].data) + at;
      (store<T>(to + V * lanes<T>, block), ...);
    }
    return reinterpret_cast<Step>(link[1].step)(link + 1, slots, at, block...);
  }

  static void stop(const ChainLink* /*link*/, const MapSlot* /*slots*/, std::int64_t /*at*/, Vector<V>... /*block*/) {}

  static void run(const ChainLink* links, const MapSlot* slots, std::int64_t first, std::int64_t last,
                  std::uint64_t streams) {
    constexpr int bytes_ahead = 2048;
    for (std::int64_t at = first; at < last; at += std::int64_t{chain_vectors<T>} * lanes<T>) {
      for (std::uint64_t left = streams; left != 0; left &= left - 1) {
        const std::byte* ahead = slots[std::countr_zero(left)].data + at * sizeof(T) + bytes_ahead;
        for (std::size_t line = 0; line < chain_vectors<T> * sizeof(Batch<T>); line += 64)
          __builtin_prefetch(ahead + line);
      }
      reinterpret_cast<Step>(links->step)(links, slots, at, Vector<V>(0)...);
    }
  }

  template <class F>
  static const ChainSteps* steps() {
    static const ChainSteps steps = {
        runner(),
        {reinterpret_cast<ChainStep>(Step{step<F, 0>}), reinterpret_cast<ChainStep>(Step{step<F, F::arity - 1>})}};
    return &steps;
  }

  static const ChainRunner* runner() {
    static const ChainRunner runner = {std::int64_t{chain_vectors<T>} * lanes<T>, reinterpret_cast<ChainStep>(&stop),
                                       run};
    return &runner;
  }
};

}  // namespace symgrad::detail::simd
