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

  // Here `at` counts bytes.
  SYMGRAD_INLINE static T* block_in(const MapSlot* slots, std::int64_t offset, std::int64_t at) {
    const auto* slot = reinterpret_cast<const MapSlot*>(reinterpret_cast<const std::byte*>(slots) + offset);
    return reinterpret_cast<T*>(slot->at<std::byte>(at));
  }

  template <class F, ChainSteps::Held Held, bool Stores>
  __attribute__((flatten)) static void step(const ChainLink* link, const MapSlot* slots, std::int64_t at,
                                            Vector<V>... block) {
    if constexpr (Held == ChainSteps::neither) {
      const T* from = block_in(slots, link->in[0], at);
      ((block = load(from + V * lanes<T>)), ...);
    }
    if constexpr (F::arity == 1) {
      ((block = F::apply(block)), ...);
    } else if constexpr (Held == ChainSteps::second) {
      const T* other = block_in(slots, link->in[0], at);
      ((block = F::apply(load(other + V * lanes<T>), block)), ...);
    } else {
      const T* other = block_in(slots, link->in[1], at);
      ((block = F::apply(block, load(other + V * lanes<T>))), ...);
    }
    if constexpr (Stores) {
      T* to = block_in(slots, link->out, at);
      (store<T>(to + V * lanes<T>, block), ...);
    }
    return reinterpret_cast<Step>(link[1].step)(link + 1, slots, at, block...);
  }

  static void stop(const ChainLink* /*link*/, const MapSlot* /*slots*/, std::int64_t /*at*/, Vector<V>... /*block*/) {}

  static void run(const ChainLink* links, const MapSlot* slots, std::int64_t first, std::int64_t last,
                  std::uint64_t streams) {
    constexpr int bytes_ahead = 2048;
    constexpr std::int64_t size = sizeof(T);
    for (std::int64_t at = first * size; at < last * size; at += chain_vectors<T> * lanes<T> * size) {
      for (std::uint64_t left = streams; left != 0; left &= left - 1) {
        const std::byte* ahead = slots[std::countr_zero(left)].data + at + bytes_ahead;
        for (std::size_t line = 0; line < chain_vectors<T> * sizeof(Batch<T>); line += 64)
          __builtin_prefetch(ahead + line);
      }
      reinterpret_cast<Step>(links->step)(links, slots, at, Vector<V>(0)...);
    }
  }

  template <class F, ChainSteps::Held Held>
  static std::array<ChainStep, 2> both_steps() {
    return {reinterpret_cast<ChainStep>(Step{step<F, Held, false>}),
            reinterpret_cast<ChainStep>(Step{step<F, Held, true>})};
  }

  template <class F>
  static const ChainSteps* steps() {
    constexpr auto last = F::arity == 2 ? ChainSteps::second : ChainSteps::first;
    static const ChainSteps steps = {
        runner(), {both_steps<F, ChainSteps::first>(), both_steps<F, last>(), both_steps<F, ChainSteps::neither>()}};
    return &steps;
  }

  static const ChainRunner* runner() {
    static const ChainRunner runner = {std::int64_t{chain_vectors<T>} * lanes<T>, reinterpret_cast<ChainStep>(&stop),
                                       run};
    return &runner;
  }
};

}  // namespace symgrad::detail::simd
