// Vectors for the *.simd.cpp files. These wrappers behave alike on every version of xsimd and every instruction set.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>
#include <xsimd/xsimd.hpp>

#include "dispatch.hpp"

#define SYMGRAD_INLINE __attribute__((always_inline)) inline
#define SYMGRAD_UNROLL _Pragma("GCC unroll 32")
#define SYMGRAD_ROLLED _Pragma("GCC unroll 1")
#ifdef __clang__
#define SYMGRAD_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define SYMGRAD_INDEPENDENT _Pragma("GCC ivdep") SYMGRAD_ROLLED
#endif

#ifdef __aarch64__
// xsimd may estimate these two, as 32-bit Arm must. Its quotients are then inexact, and its root of infinity is NaN.
namespace xsimd::kernel {
template <>
inline batch<float> div<default_arch>(const batch<float>& a, const batch<float>& b, requires_arch<neon>) noexcept {
  return vdivq_f32(a, b);
}
template <>
inline batch<float> sqrt<default_arch>(const batch<float>& x, requires_arch<neon>) noexcept {
  return vsqrtq_f32(x);
}
}  // namespace xsimd::kernel
#endif

namespace symgrad::detail::simd {

inline constexpr Isa isa = Isa::SYMGRAD_KERNEL_ISA;

#if defined(__AVX512F__)
using Arch = xsimd::avx512dq;
inline constexpr int registers = 32;
#elif defined(__AVX2__)
using Arch = xsimd::fma3<xsimd::avx2>;
inline constexpr int registers = 16;
#elif defined(__x86_64__)
using Arch = xsimd::sse2;
inline constexpr int registers = 16;
#else
using Arch = xsimd::default_arch;
inline constexpr int registers = 32;
#endif

/// A vector of float or double. Integers and bools go through plain loops, which the compiler vectorises.
template <class T>
using Batch = xsimd::batch<T, Arch>;

/// A Batch, or a traced value that stands for one. Formulas find the functions of either by argument-dependent lookup.
template <class V>
concept OfFloats = std::floating_point<typename V::value_type>;

template <class T>
inline constexpr int lanes = static_cast<int>(Batch<T>::size);

template <class T>
SYMGRAD_INLINE Batch<T> load(const T* from) {
  return Batch<T>::load_unaligned(from);
}

template <class T>
SYMGRAD_INLINE void store(T* to, Batch<T> x) {
  x.store_unaligned(to);
}

/// The first `count` lanes of a vector, for the ragged end of an array. Memory past them is not touched.
template <class T>
class Tail {
 public:
#if defined(__AVX512F__)
  explicit Tail(std::int64_t count) : mask_((1U << count) - 1) {}
  SYMGRAD_INLINE Batch<T> load(const T* from) const {
    if constexpr (sizeof(T) == 4) return _mm512_maskz_loadu_ps(mask_, from);
    if constexpr (sizeof(T) == 8) return _mm512_maskz_loadu_pd(static_cast<__mmask8>(mask_), from);
  }
  SYMGRAD_INLINE void store(T* to, Batch<T> x) const {
    if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(to, mask_, x);
    if constexpr (sizeof(T) == 8) _mm512_mask_storeu_pd(to, static_cast<__mmask8>(mask_), x);
  }
#elif defined(__AVX2__)
  explicit Tail(std::int64_t count)
      : words_(static_cast<int>(count * sizeof(T) / 4)),
        mask_(_mm256_cmpgt_epi32(_mm256_set1_epi32(words_), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))) {}
  SYMGRAD_INLINE Batch<T> load(const T* from) const {
    if constexpr (sizeof(T) == 4) return _mm256_maskload_ps(from, mask_);
    if constexpr (sizeof(T) == 8) return _mm256_maskload_pd(from, mask_);
  }
  // In pieces, because a masked store is ten times slower on AMD's processors.
  SYMGRAD_INLINE void store(T* to, Batch<T> x) const {
    if (words_ == 8) return simd::store(to, x);
    const auto bits = std::bit_cast<__m256i>(x);
    auto* bytes = reinterpret_cast<char*>(to);
    __m128i rest = _mm256_castsi256_si128(bits);
    if ((words_ & 4) != 0) {
      _mm_storeu_si128(reinterpret_cast<__m128i*>(bytes), rest);
      rest = _mm256_extracti128_si256(bits, 1);
    }
    if ((words_ & 2) != 0) {
      _mm_storeu_si64(bytes + (words_ & 4) * 4, rest);
      rest = _mm_unpackhi_epi64(rest, rest);
    }
    if ((words_ & 1) != 0) _mm_storeu_si32(bytes + (words_ & 6) * 4, rest);
  }
#else
  explicit Tail(std::int64_t count) : mask_(count) {}
  SYMGRAD_INLINE Batch<T> load(const T* from) const {
    T padded[lanes<T>] = {};
    for (int i = 0; i < lanes<T>; ++i) {
      if (i < mask_) padded[i] = from[i];
    }
    return simd::load(padded);
  }
  SYMGRAD_INLINE void store(T* to, Batch<T> x) const {
    T padded[lanes<T>];
    simd::store(padded, x);
    for (int i = 0; i < lanes<T>; ++i) {
      if (i < mask_) to[i] = padded[i];
    }
  }
#endif

  /// As `load`, with `fill` instead of zeros in the other lanes.
  SYMGRAD_INLINE Batch<T> load(const T* from, Batch<T> fill) const {
    static constexpr T ones[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    return xsimd::select(load(ones) == Batch<T>(1), load(from), fill);
  }

 private:
#if defined(__AVX512F__)
  __mmask16 mask_;
#elif defined(__AVX2__)
  int words_;
  __m256i mask_;
#else
  std::int64_t mask_;
#endif
};

/// All lanes, with the interface of `Tail`.
template <class T>
struct Whole {
  SYMGRAD_INLINE Batch<T> load(const T* from) const { return simd::load(from); }
  SYMGRAD_INLINE Batch<T> load(const T* from, Batch<T> /*fill*/) const { return simd::load(from); }
  SYMGRAD_INLINE void store(T* to, Batch<T> x) const { simd::store(to, x); }
};

/// Calls `visit(i, part)` for each vector of an array of `count` elements; `part` loads and stores its lanes.
template <class T, class Visit>
SYMGRAD_INLINE void for_each_vector(std::int64_t count, const Visit& visit) {
  std::int64_t i = 0;
  for (; i + lanes<T> <= count; i += lanes<T>) visit(i, Whole<T>());
  if (i < count) visit(i, Tail<T>(count - i));
}

#if defined(__AVX512F__)
#define SYMGRAD_INTRINSIC(name) _mm512_##name
#elif defined(__AVX2__)
#define SYMGRAD_INTRINSIC(name) _mm256_##name
#elif defined(__x86_64__)
#define SYMGRAD_INTRINSIC(name) _mm_##name
#endif

/// `a * b + c`, rounded once wherever the instruction set can. For AVX-512, xsimd 8 would multiply and then add.
template <class T>
SYMGRAD_INLINE Batch<T> multiply_add(Batch<T> a, Batch<T> b, Batch<T> c) {
#ifdef __AVX2__
  if constexpr (sizeof(T) == 4) return SYMGRAD_INTRINSIC(fmadd_ps)(a, b, c);
  if constexpr (sizeof(T) == 8) return SYMGRAD_INTRINSIC(fmadd_pd)(a, b, c);
#else
  return xsimd::fma(a, b, c);
#endif
}

#ifdef SYMGRAD_INTRINSIC
/// An optimisation barrier. g++ 15 would merge a maximum into a later selection, which, unlike the emitter's
/// instruction, does not flush a subnormal number.
template <class Register>
SYMGRAD_INLINE Register as_computed(Register result) {
  asm("" : "+v"(result));
  return result;
}
#endif

/// `bound` where it is larger than `x`, and otherwise `x`, even if that is NaN. xsimd's versions disagree about NaN.
template <class V>
SYMGRAD_INLINE V at_least(V x, V bound) {
#ifdef SYMGRAD_INTRINSIC
  if constexpr (std::same_as<V, Batch<float>>) return as_computed(SYMGRAD_INTRINSIC(max_ps)(bound, x));
  if constexpr (std::same_as<V, Batch<double>>) return as_computed(SYMGRAD_INTRINSIC(max_pd)(bound, x));
#endif
  if constexpr (std::integral<V>) return bound > x ? bound : x;
  if constexpr (!std::integral<V>) return xsimd::select(bound > x, bound, x);
}

/// `bound` where it is smaller than `x`, and otherwise `x`.
template <class V>
SYMGRAD_INLINE V at_most(V x, V bound) {
#ifdef SYMGRAD_INTRINSIC
  if constexpr (std::same_as<V, Batch<float>>) return as_computed(SYMGRAD_INTRINSIC(min_ps)(bound, x));
  if constexpr (std::same_as<V, Batch<double>>) return as_computed(SYMGRAD_INTRINSIC(min_pd)(bound, x));
#endif
  if constexpr (std::integral<V>) return bound < x ? bound : x;
  if constexpr (!std::integral<V>) return xsimd::select(bound < x, bound, x);
}

/// The larger value, or NaN if either is.
template <class V>
SYMGRAD_INLINE V maximum(V a, V b) {
  if constexpr (!OfFloats<V>) return at_least(b, a);
  if constexpr (OfFloats<V>) return select(isnan(a), a, at_least(b, a));
}

/// The smaller value, or NaN if either is.
template <class V>
SYMGRAD_INLINE V minimum(V a, V b) {
  if constexpr (!OfFloats<V>) return at_most(b, a);
  if constexpr (OfFloats<V>) return select(isnan(a), a, at_most(b, a));
}

/// `value`, but zero where `drops` holds. For a `select`, g++ 12 would test the mask a second time.
template <class T>
SYMGRAD_INLINE Batch<T> zero_where(xsimd::batch_bool<T, Arch> drops, Batch<T> value) {
#if defined(SYMGRAD_INTRINSIC) && !defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) return SYMGRAD_INTRINSIC(andnot_ps)(drops, value);
  if constexpr (sizeof(T) == 8) return SYMGRAD_INTRINSIC(andnot_pd)(drops, value);
#else
  return xsimd::select(drops, Batch<T>(0), value);
#endif
}

/// `value` where `keeps` holds, and zero elsewhere.
template <class T>
SYMGRAD_INLINE Batch<T> only_where(xsimd::batch_bool<T, Arch> keeps, Batch<T> value) {
#if defined(SYMGRAD_INTRINSIC) && !defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) return SYMGRAD_INTRINSIC(and_ps)(keeps, value);
  if constexpr (sizeof(T) == 8) return SYMGRAD_INTRINSIC(and_pd)(keeps, value);
#else
  return xsimd::select(keeps, value, Batch<T>(0));
#endif
}

/// `value`, except for zero where `guard` is zero.
template <class T>
SYMGRAD_INLINE Batch<T> unless_zero(Batch<T> guard, Batch<T> value) {
  return zero_where(guard == Batch<T>(0), value);
}

/// Limits `x` to [low, high], and keeps a NaN.
template <OfFloats V>
SYMGRAD_INLINE V clamp(V x, typename V::value_type low, typename V::value_type high) {
  return at_most(at_least(x, V(low)), V(high));
}

/// Lane `i` of the result is lane `Pick::lane(i, lanes)` of `a` followed by `b`.
template <class Pick, class T>
SYMGRAD_INLINE Batch<T> shuffle(Batch<T> a, Batch<T> b) {
  using Register = typename Batch<T>::register_type;
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Batch<T>(__builtin_shufflevector(Register(a), Register(b), Pick::lane(I, lanes<T>)...));
  }(std::make_integer_sequence<int, lanes<T>>());
}

/// Every second block of `Block` lanes, from block `First`.
template <int First, int Block = 1>
struct Alternate {
  static constexpr int lane(int i, int /*width*/) { return (2 * (i / Block) + First) * Block + i % Block; }
};

/// Lane `i` of the result is the horizontal reduction of `rows[i]` by `combine`. Overwrites `rows`.
template <class T, class Combine>
SYMGRAD_INLINE Batch<T> fold_each(Batch<T> (&rows)[lanes<T>], const Combine& combine) {
  SYMGRAD_UNROLL
  for (int count = lanes<T> / 2; count > 0; count /= 2) {
    SYMGRAD_UNROLL
    for (int i = 0; i < count; ++i) {
      const Batch<T> a = rows[2 * i];
      const Batch<T> b = rows[2 * i + 1];
      rows[i] = combine(shuffle<Alternate<0>>(a, b), shuffle<Alternate<1>>(a, b));
    }
  }
  return rows[0];
}

/// The horizontal reduction of `x` by `combine`, in every lane. The order is that of `fold_each`.
template <class T, class Combine>
SYMGRAD_INLINE Batch<T> fold(Batch<T> x, const Combine& combine) {
  SYMGRAD_UNROLL
  for (int count = lanes<T> / 2; count > 0; count /= 2) {
    x = combine(shuffle<Alternate<0>>(x, x), shuffle<Alternate<1>>(x, x));
  }
  return x;
}

/// Interleaves one half of `a` with the same half of `b`, within each block of `Block` lanes.
template <int Block, int Half>
struct ZipInBlocks {
  static constexpr int lane(int i, int width) {
    return i % 2 * width + i / Block * Block + Half * Block / 2 + i % Block / 2;
  }
};

/// Transposes a square of vectors: first within blocks of 16 bytes, and then the blocks themselves. Each of these
/// shuffles is one instruction, whereas moving single lanes between blocks would take several.
template <class T>
SYMGRAD_INLINE void transpose(Batch<T> (&rows)[lanes<T>]) {
  constexpr int block = 16 / sizeof(T);
  Batch<T> next[lanes<T>];
  const auto advance = [&]() __attribute__((always_inline)) {
    SYMGRAD_UNROLL
    for (int i = 0; i < lanes<T>; ++i) rows[i] = next[i];
  };
  SYMGRAD_UNROLL
  for (int round = 1; round < block; round *= 2) {
    SYMGRAD_UNROLL
    for (int i = 0; i < lanes<T> / 2; ++i) {
      const int first = i / (block / 2) * block + i % (block / 2);
      next[2 * i] = shuffle<ZipInBlocks<block, 0>>(rows[first], rows[first + block / 2]);
      next[2 * i + 1] = shuffle<ZipInBlocks<block, 1>>(rows[first], rows[first + block / 2]);
    }
    advance();
  }
  SYMGRAD_UNROLL
  for (int round = block; round < lanes<T>; round *= 2) {
    SYMGRAD_UNROLL
    for (int i = 0; i < lanes<T> / 2; ++i) {
      const int first = i / block * 2 * block + i % block;
      next[i] = shuffle<Alternate<0, block>>(rows[first], rows[first + block]);
      next[i + lanes<T> / 2] = shuffle<Alternate<1, block>>(rows[first], rows[first + block]);
    }
    advance();
  }
}

}  // namespace symgrad::detail::simd
