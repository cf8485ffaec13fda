// Calling an op's `apply` on traced values records the primitives that it is made of. So the emitter needs no second
// definition of any op.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "../tensor/dtype.hpp"

namespace symgrad::detail::loops {

/// The operands are called a, b and c. A mask is a bool in each lane.
enum class Primitive : std::uint8_t {
  constant,  // The bits in `immediate`.
  add,
  subtract,
  multiply,
  divide,
  multiply_add,  // a b + c, rounded once.
  square_root,
  larger,   // a if a > b, and otherwise b, even if that is NaN.
  smaller,  // a if a < b, and otherwise b.
  scale,    // a 2^b. Only with AVX-512.
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  // By `immediate`.
  shift_right,
  less,  // These four give masks.
  less_equal,
  equal,
  not_equal,
  select,      // b where the mask a holds, and c elsewhere.
  keep_where,  // b where the mask a holds, and zero elsewhere.
  convert,     // From a's dtype, rounding floats towards zero to make integers.
  patch        // b, except in the rare lanes where the mask a holds: there, the function at `immediate` of c.
};

/// Receives the primitives that its thread records while it lives.
class Tracer {
 public:
  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  /// `dtype` is that of the result or, for a comparison, of the operands. Returns a number for the result.
  virtual int record(Primitive primitive, DType dtype, std::array<int, 3> in, std::int64_t immediate) = 0;

 protected:
  ~Tracer();
};

int record(Primitive primitive, DType dtype, int a = -1, int b = -1, int c = -1, std::int64_t immediate = 0);

/// A symbolic value, whose operators record primitives. It has the interface of a vector in cpu/simd.hpp.
template <class T>
struct Traced {
  using value_type = T;
  using Mask = Traced<bool>;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using Float = std::conditional_t<sizeof(T) == 4, float, double>;
  static constexpr DType dtype = [] {
    if constexpr (Element<T>) return dtype_of<T>;
    if constexpr (!Element<T>) return dtype_of<std::make_signed_t<T>>;
  }();

  int id = -1;

  Traced() = default;
  explicit Traced(T number) {
    std::int64_t bits = 0;
    std::memcpy(&bits, &number, sizeof(T));
    id = record(Primitive::constant, dtype, -1, -1, -1, bits);
  }
  static Traced of(int id) {
    Traced value;
    value.id = id;
    return value;
  }
  template <class... Operands>
  static Traced make(Primitive primitive, Operands... operands) {
    return of(record(primitive, dtype, operands.id...));
  }

  friend Traced operator+(Traced a, Traced b) { return make(Primitive::add, a, b); }
  friend Traced operator-(Traced a, Traced b) { return make(Primitive::subtract, a, b); }
  friend Traced operator*(Traced a, Traced b) { return make(Primitive::multiply, a, b); }
  friend Traced operator/(Traced a, Traced b) { return make(Primitive::divide, a, b); }
  friend Traced operator&(Traced a, Traced b) { return make(Primitive::bit_and, a, b); }
  friend Traced operator|(Traced a, Traced b) { return make(Primitive::bit_or, a, b); }
  friend Traced operator^(Traced a, Traced b) { return make(Primitive::bit_xor, a, b); }
  friend Traced operator<<(Traced a, int bits) { return of(record(Primitive::shift_left, dtype, a.id, -1, -1, bits)); }
  friend Traced operator>>(Traced a, int bits) { return of(record(Primitive::shift_right, dtype, a.id, -1, -1, bits)); }

  friend Mask operator<(Traced a, Traced b) { return Mask::of(make(Primitive::less, a, b).id); }
  friend Mask operator<=(Traced a, Traced b) { return Mask::of(make(Primitive::less_equal, a, b).id); }
  friend Mask operator>(Traced a, Traced b) { return b < a; }
  friend Mask operator>=(Traced a, Traced b) { return b <= a; }
  friend Mask operator==(Traced a, Traced b) { return Mask::of(make(Primitive::equal, a, b).id); }
  friend Mask operator!=(Traced a, Traced b) { return Mask::of(make(Primitive::not_equal, a, b).id); }
  friend Mask isnan(Traced a) { return Mask::of(make(Primitive::not_equal, a, a).id); }

  friend Traced multiply_add(Traced a, Traced b, Traced c) { return make(Primitive::multiply_add, a, b, c); }
  friend Traced sqrt(Traced a) { return make(Primitive::square_root, a); }
  friend Traced abs(Traced a) { return a & Traced(std::bit_cast<T>(~Bits{0} >> 1)); }
  friend Traced at_least(Traced x, Traced bound) { return make(Primitive::larger, bound, x); }
  friend Traced at_most(Traced x, Traced bound) { return make(Primitive::smaller, bound, x); }
  friend Traced scale(Traced x, Traced exponent) { return make(Primitive::scale, x, exponent); }
  friend Traced select(Mask holds, Traced a, Traced b) { return make(Primitive::select, holds, a, b); }
  friend Traced only_where(Mask holds, Traced a) { return make(Primitive::keep_where, holds, a); }
  friend Traced unless_zero(Traced guard, Traced a) { return only_where(guard != Traced(0), a); }
  friend Traced with_rare_lanes(Mask is_rare, Traced usual, T (*function)(T, T), Traced x) {
    return of(record(Primitive::patch, dtype, is_rare.id, usual.id, x.id, reinterpret_cast<std::int64_t>(function)));
  }
  friend Traced<Bits> to_bits(Traced a) { return Traced<Bits>::of(a.id); }
  friend Traced<Float> from_bits(Traced a) { return Traced<Float>::of(a.id); }
};

}  // namespace symgrad::detail::loops
