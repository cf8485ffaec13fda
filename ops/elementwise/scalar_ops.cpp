// Elementwise ops that take one element at a time: the C library's rarer functions, and division of integers.
// They fuse and share threads like the others.
#include <cmath>

#include "gamma.hpp"
#include "map_structs.hpp"

namespace symgrad::detail {
namespace {

template <class F, class T>
struct ScalarFunctions {
  static void loop(const MapInstruction& /*op*/, const MapSlot* in, std::byte* results, std::int64_t count) {
    T* out = reinterpret_cast<T*>(results);
    for (std::int64_t i = 0; i < count; ++i) {
      if constexpr (F::arity == 1) out[i] = static_cast<T>(F::apply(*in[0].at<T>(i)));
      if constexpr (F::arity == 2) out[i] = static_cast<T>(F::apply(*in[0].at<T>(i), *in[1].at<T>(i)));
    }
  }
  static constexpr MapInstruction instruction() { return {.name = F::name, .loop = loop, .cost = F::cost}; }
};

struct Function : Unary<Floats> {
  static constexpr double cost = 8;
};

template <class Set>
struct Pairwise : Binary<Set> {
  static constexpr double cost = 8;
};

struct Tan : Function {
  static constexpr auto name = "Tan";
  static auto apply(auto x) { return std::tan(x); }
};

struct Asin : Function {
  static constexpr auto name = "Asin";
  static auto apply(auto x) { return std::asin(x); }
};

struct Acos : Function {
  static constexpr auto name = "Acos";
  static auto apply(auto x) { return std::acos(x); }
};

struct Atan : Function {
  static constexpr auto name = "Atan";
  static auto apply(auto x) { return std::atan(x); }
};

struct Sinh : Function {
  static constexpr auto name = "Sinh";
  static auto apply(auto x) { return std::sinh(x); }
};

struct Cosh : Function {
  static constexpr auto name = "Cosh";
  static auto apply(auto x) { return std::cosh(x); }
};

struct Asinh : Function {
  static constexpr auto name = "Asinh";
  static auto apply(auto x) { return std::asinh(x); }
};

struct Acosh : Function {
  static constexpr auto name = "Acosh";
  static auto apply(auto x) { return std::acosh(x); }
};

struct Atanh : Function {
  static constexpr auto name = "Atanh";
  static auto apply(auto x) { return std::atanh(x); }
};

struct Lgamma : Function {
  static constexpr auto name = "Lgamma";
  static auto apply(auto x) { return log_gamma(x); }
};

struct Digamma : Function {
  static constexpr auto name = "Digamma";
  static auto apply(auto x) { return digamma(x); }
};

struct Polygamma : Pairwise<Floats> {
  static constexpr auto name = "Polygamma";
  static constexpr auto arguments = "a: T, x: T -> z: T";
  static constexpr double cost = 100;
  static auto apply(auto order, auto x) { return polygamma(order, x); }
};

struct Atan2 : Pairwise<Floats> {
  static constexpr auto name = "Atan2";
  static constexpr auto arguments = "y: T, x: T -> z: T";
  static auto apply(auto y, auto x) { return std::atan2(y, x); }
};

// A remainder of `x / y` that was rounded towards zero belongs to a quotient one above the floor.
bool is_past_floor(auto remainder, auto y) { return remainder != 0 && (remainder < 0) != (y < 0); }

struct TruncateMod : Pairwise<Floats> {
  static constexpr auto name = "TruncateMod";
  static constexpr auto dtypes = "signed";
  static auto apply(auto x, auto y) { return std::fmod(x, y); }
};

struct FloorMod : Pairwise<Floats> {
  static constexpr auto name = "FloorMod";
  static constexpr auto dtypes = "number";
  static auto apply(auto x, auto y) {
    const auto remainder = std::fmod(x, y);
    return is_past_floor(remainder, y) ? remainder + y : remainder;
  }
  static Extent on_extents(Extent x, Extent y) { return x - floor_quotient(x, y) * y; }
};

// The expansions of the public ops check the operands of these. Padding lanes and hoisted nodes escape that check, so
// no operand may trap. Overflow wraps.
struct Unchecked : Pairwise<Integers> {
  static constexpr bool is_internal = true;
};

struct UncheckedDiv : Unchecked {
  static constexpr auto name = "UncheckedDiv";
  static std::int64_t apply(std::int64_t x, std::int64_t y) {
    if (y == -1) return static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(x));
    return y == 0 ? 0 : x / y;
  }
};

struct UncheckedFloorDiv : Unchecked {
  static constexpr auto name = "UncheckedFloorDiv";
  static std::int64_t apply(std::int64_t x, std::int64_t y) {
    return y == 0 || y == -1 ? UncheckedDiv::apply(x, y) : x / y - (is_past_floor(x % y, y) ? 1 : 0);
  }
  static constexpr auto on_extents = floor_quotient;
};

struct UncheckedPow : Unchecked {
  static constexpr auto name = "UncheckedPow";
  static std::uint64_t apply(std::uint64_t base, std::int64_t exponent) {
    std::uint64_t result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
    return result;
  }
};

}  // namespace

Extent floor_quotient(Extent x, Extent y) { return known_less(0, y) ? floor_div(x, y) : Extent::opaque(); }

std::span<const MapOp> scalar_ops() {
  return map_table<ScalarFunctions, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Lgamma, Digamma, Polygamma,
                   Atan2, TruncateMod, FloorMod, UncheckedDiv, UncheckedFloorDiv, UncheckedPow>;
}

}  // namespace symgrad::detail
