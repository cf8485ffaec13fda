#include "joins.hpp"

#include "map_functions.hpp"

namespace symgrad::detail::loops {
namespace {

using namespace simd;

template <Reducer R>
struct Join : MapTraits<2> {
  static constexpr auto name = std::array{"Add", "Mul", "Maximum", "Minimum"}[static_cast<int>(R)];
  static constexpr auto algebra = R == Reducer::sum       ? MapAlgebra::sum
                                  : R == Reducer::product ? MapAlgebra::product
                                                          : MapAlgebra::none;
  static constexpr bool is_short = true;

  // The test for NaN is on the term, so that a chain of these need not wait for it.
  template <class V>
  static V apply(V earlier, V term) {
    if constexpr (R == Reducer::sum) return earlier + term;
    if constexpr (R == Reducer::product) return earlier * term;
    if constexpr (R == Reducer::maximum) return maximum(term, earlier);
    if constexpr (R == Reducer::minimum) return minimum(term, earlier);
  }
};

template <class Function>
decltype(auto) with_join(Reducer reducer, const Function& function) {
  if (reducer == Reducer::sum) return function(Join<Reducer::sum>());
  if (reducer == Reducer::product) return function(Join<Reducer::product>());
  return reducer == Reducer::maximum ? function(Join<Reducer::maximum>()) : function(Join<Reducer::minimum>());
}

const MapInstruction& join_op(Reducer reducer, DType dtype) {
  return *with_join(reducer, [&]<class J>(J) {
    return with_float(dtype, []<class T>(T) {
      static constexpr MapInstruction op = VectorFunctions<J, T>::instruction();
      return &op;
    });
  });
}

template <class J, class T>
void accumulate_as(T* partials, const T* terms, std::int64_t count, int width) {
  std::int64_t i = 0;
  if (width == lanes<T>) {
    Batch<T> totals = load(partials);
    for (; i + width <= count; i += width) totals = J::apply(totals, load(terms + i));
    store(partials, totals);
  }
  for (; i < count; i += width) {
    const Tail<T> part(std::min<std::int64_t>(width, count - i));
    part.store(partials, J::apply(part.load(partials), part.load(terms + i)));
  }
}

void accumulate(Reducer reducer, DType dtype, std::byte* partials, const std::byte* terms, std::int64_t count,
                int width) {
  with_join(reducer, [&]<class J>(J) {
    with_float(dtype, [&]<class T>(T) {
      accumulate_as<J>(reinterpret_cast<T*>(partials), reinterpret_cast<const T*>(terms), count, width);
    });
  });
}

}  // namespace
}  // namespace symgrad::detail::loops

template <>
const symgrad::detail::loops::Joins&
symgrad::detail::kernel_table<symgrad::detail::loops::Joins, symgrad::detail::simd::isa>() {
  static constexpr loops::Joins table = {loops::join_op, loops::accumulate};
  return table;
}
