#include "reduce.hpp"

#include <algorithm>
#include <array>

#include "simd.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;

// At most this many terms go through one accumulator. A longer reduction is split in halves.
constexpr int64_t chain_length = 64;

template <Reducer R, class T>
struct Join {
  using Limits = std::numeric_limits<T>;
  static constexpr T identity = R == Reducer::sum       ? T(0)
                                : R == Reducer::product ? T(1)
                                : R == Reducer::maximum ? (Limits::has_infinity ? -Limits::infinity() : Limits::min())
                                                        : (Limits::has_infinity ? Limits::infinity() : Limits::max());

  template <class V>
  SYMGRAD_INLINE V operator()(V a, V b) const {
    if constexpr (R == Reducer::maximum) return maximum(a, b);
    if constexpr (R == Reducer::minimum) return minimum(a, b);
    if constexpr (R == Reducer::sum) return static_cast<V>(a + b);
    if constexpr (R == Reducer::product) return static_cast<V>(a * b);
  }
};

// Reduces `length` rows of `Vectors` vectors; `last` gives the lanes of the last one.
template <class J, int Vectors, class T, class Part>
std::array<Batch<T>, Vectors> join_down(const T* in, int64_t length, int64_t stride, Part last) {
  std::array<Batch<T>, Vectors> total;
  if (length > chain_length) {
    const int64_t half = length / 2;
    total = join_down<J, Vectors>(in, half, stride, last);
    const auto rest = join_down<J, Vectors>(in + half * stride, length - half, stride, last);
    for (int v = 0; v < Vectors; ++v) total[v] = J()(total[v], rest[v]);
    return total;
  }
  total.fill(Batch<T>(J::identity));
  for (int64_t row = 0; row < length; ++row, in += stride) {
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      total[v] = J()(total[v], v == Vectors - 1 ? last.load(in + v * lanes<T>) : load(in + v * lanes<T>));
    }
  }
  return total;
}

// Lane j reduces elements j, j + lanes and so on.
template <class J, class T>
SYMGRAD_INLINE Batch<T> join_along(const T* in, int64_t length) {
  constexpr int64_t step = 4 * lanes<T>;
  Batch<T> total(J::identity);
  const int64_t bulk = length >= 4 * step ? length / step * step : 0;
  if (bulk > 0) {
    const auto parts = join_down<J, 4>(in, bulk / step, step, Whole<T>());
    total = J()(J()(parts[0], parts[1]), J()(parts[2], parts[3]));
  }
  for_each_vector<T>(length - bulk, [&](int64_t i, auto part) {
    total = J()(total, part.load(in + bulk + i, Batch<T>(J::identity)));
  });
  return total;
}

template <class J, class T>
void reduce_float_rows(void* result, const void* input, int64_t count, int64_t length, int64_t stride) {
  T* out = static_cast<T*>(result);
  const T* in = static_cast<const T*>(input);
  int64_t row = 0;
  for (; row + lanes<T> <= count; row += lanes<T>) {
    Batch<T> totals[lanes<T>];
    if (length < 16 * lanes<T>) {  // Short rows are interleaved, and share the loop's overhead.
      const int64_t done = length < lanes<T> ? 0 : lanes<T>;
      SYMGRAD_UNROLL
      for (int i = 0; i < lanes<T>; ++i) totals[i] = done > 0 ? load(in + (row + i) * stride) : Batch<T>(J::identity);
      for_each_vector<T>(length - done, [&](int64_t column, auto part) {
        SYMGRAD_UNROLL
        for (int i = 0; i < lanes<T>; ++i) {
          totals[i] = J()(totals[i], part.load(in + (row + i) * stride + done + column, Batch<T>(J::identity)));
        }
      });
    } else {
      SYMGRAD_ROLLED
      for (int i = 0; i < lanes<T>; ++i) {
        totals[i] = join_along<J>(in + (row + i) * stride, length);
      }
    }
    store(out + row, fold_each<T>(totals, J()));
  }
  for (; row < count; ++row) Tail<T>(1).store(out + row, fold(join_along<J>(in + row * stride, length), J()));
}

template <class J, class T>
void reduce_float_columns(void* result, const void* input, int64_t count, int64_t length, int64_t stride) {
  T* out = static_cast<T*>(result);
  const T* in = static_cast<const T*>(input);
  constexpr int64_t step = 4 * lanes<T>;
  if (count == stride && count > 0 && count < step && step % count == 0 && length * count >= 4 * step) {
    // Several rows fill one step of four vectors. The rows left over are reduced with the partial results afterwards.
    const int64_t bulk = length * count / step;
    const auto parts = join_down<J, 4>(in, bulk, step, Whole<T>());
    T totals[2 * step];
    for (int v = 0; v < 4; ++v) store(totals + v * lanes<T>, parts[v]);
    const int64_t rest = length * count - bulk * step;
    std::copy_n(in + bulk * step, rest, totals + step);
    reduce_float_columns<J, T>(out, totals, count, (step + rest) / count, count);
    return;
  }
  int64_t column = 0;
  for (; column + 4 * lanes<T> <= count; column += 4 * lanes<T>) {
    const auto totals = join_down<J, 4>(in + column, length, stride, Whole<T>());
    for (int v = 0; v < 4; ++v) store(out + column + v * lanes<T>, totals[v]);
  }
  for (; column + lanes<T> < count; column += 2 * lanes<T>) {
    const Tail<T> last(std::min<int64_t>(lanes<T>, count - column - lanes<T>));
    const auto totals = join_down<J, 2>(in + column, length, stride, last);
    store(out + column, totals[0]);
    last.store(out + column + lanes<T>, totals[1]);
  }
  if (column < count) {
    const Tail<T> last(count - column);
    last.store(out + column, join_down<J, 1>(in + column, length, stride, last)[0]);
  }
}

template <class J, class T>
void reduce_integer_rows(void* result, const void* input, int64_t count, int64_t length, int64_t stride) {
  for (int64_t row = 0; row < count; ++row) {
    const T* in = static_cast<const T*>(input) + row * stride;
    T total = J::identity;
    for (int64_t i = 0; i < length; ++i) total = J()(total, in[i]);
    static_cast<T*>(result)[row] = total;
  }
}

template <class J, class T>
void reduce_integer_columns(void* result, const void* input, int64_t count, int64_t length, int64_t stride) {
  T* out = static_cast<T*>(result);
  std::fill_n(out, count, T(J::identity));
  for (int64_t row = 0; row < length; ++row) {
    const T* in = static_cast<const T*>(input) + row * stride;
    SYMGRAD_INDEPENDENT
    for (int64_t i = 0; i < count; ++i) out[i] = J()(out[i], in[i]);
  }
}

template <Reducer R>
ReduceLoops loops_of(DType dtype) {
  return with_arithmetic(dtype, []<class T>(T) -> ReduceLoops {
    constexpr bool is_arithmetic = R == Reducer::sum || R == Reducer::product;
    if constexpr (std::floating_point<T>) {
      return {reduce_float_rows<Join<R, T>, T>, reduce_float_columns<Join<R, T>, T>};
    } else if constexpr (std::same_as<T, bool>) {
      using J = std::conditional_t<is_arithmetic, Join<R, std::uint8_t>, Join<R, bool>>;
      return {reduce_integer_rows<J, std::uint8_t>, reduce_integer_columns<J, std::uint8_t>};
    } else {
      using U = std::conditional_t<is_arithmetic, std::make_unsigned_t<T>, T>;  // Overflow wraps.
      return {reduce_integer_rows<Join<R, U>, U>, reduce_integer_columns<Join<R, U>, U>};
    }
  });
}

ReduceLoops loops(Reducer reducer, DType dtype) {
  if (reducer == Reducer::sum) return loops_of<Reducer::sum>(dtype);
  if (reducer == Reducer::product) return loops_of<Reducer::product>(dtype);
  return reducer == Reducer::maximum ? loops_of<Reducer::maximum>(dtype) : loops_of<Reducer::minimum>(dtype);
}

void accumulate(DType dtype, void* total, const void* term, int64_t count) {
  with_float(dtype, [=]<class T>(T) {
    T* to = static_cast<T*>(total);
    const T* from = static_cast<const T*>(term);
    for_each_vector<T>(count,
                       [=](int64_t i, auto part) { part.store(to + i, part.load(to + i) + part.load(from + i)); });
  });
}

}  // namespace

template <>
const ReduceKernels& kernel_table<ReduceKernels, simd::isa>() {
  static constexpr ReduceKernels table = {loops, accumulate};
  return table;
}

}  // namespace symgrad::detail
