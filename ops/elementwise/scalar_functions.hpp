// Makes the loop of an elementwise op whose `apply` takes one element at a time. Such an op is compiled only once.
#pragma once

#include "map_structs.hpp"

namespace symgrad::detail {

template <class F, class T, class Operands = std::make_integer_sequence<int, F::arity>>
struct ScalarFunctions;

template <class F, class T, int... I>
struct ScalarFunctions<F, T, std::integer_sequence<int, I...>> {
  static void loop([[maybe_unused]] const MapInstruction& op, const MapSlot* in, std::byte* results,
                   std::int64_t count) {
    T* out = reinterpret_cast<T*>(results);
    for (std::int64_t i = 0; i < count; ++i) {
      if constexpr (F::attr != nullptr) out[i] = static_cast<T>(F::apply(*in[I].template at<T>(i)..., op.parameter));
      if constexpr (F::attr == nullptr) out[i] = static_cast<T>(F::apply(*in[I].template at<T>(i)...));
    }
  }
  static constexpr MapInstruction instruction() {
    return {.name = F::name, .loop = loop, .cost = F::cost, .zero_guards = F::zero_guards};
  }
};

}  // namespace symgrad::detail
