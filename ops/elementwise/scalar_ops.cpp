// Elementwise ops that take one element at a time: the C library's rarer functions, and division of integers.
// They fuse and share threads like the others.
#include <cmath>

#include "scalar_functions.hpp"

namespace symgrad::detail {
namespace {

struct Function : Unary<Floats> {
  static constexpr double cost = 8;
};

template <class Set>
struct Pairwise : Binary<Set> {
  static constexpr double cost = 8;
};

SYMGRAD_MAP(Tan, Function) {
  static auto apply(auto x) { return std::tan(x); }
};

SYMGRAD_MAP(Asin, Function) {
  static auto apply(auto x) { return std::asin(x); }
};

SYMGRAD_MAP(Acos, Function) {
  static auto apply(auto x) { return std::acos(x); }
};

SYMGRAD_MAP(Atan, Function) {
  static auto apply(auto x) { return std::atan(x); }
};

SYMGRAD_MAP(Sinh, Function) {
  static auto apply(auto x) { return std::sinh(x); }
};

SYMGRAD_MAP(Cosh, Function) {
  static auto apply(auto x) { return std::cosh(x); }
};

SYMGRAD_MAP(Asinh, Function) {
  static auto apply(auto x) { return std::asinh(x); }
};

SYMGRAD_MAP(Acosh, Function) {
  static auto apply(auto x) { return std::acosh(x); }
};

SYMGRAD_MAP(Atanh, Function) {
  static auto apply(auto x) { return std::atanh(x); }
};

SYMGRAD_MAP(Atan2, Pairwise<Floats>) {
  static constexpr auto arguments = "y: T, x: T -> z: T";
  static auto apply(auto y, auto x) { return std::atan2(y, x); }
};

// True if the truncated quotient that left this remainder is one above the floor.
bool is_past_floor(auto remainder, auto y) { return remainder != 0 && (remainder < 0) != (y < 0); }

SYMGRAD_MAP(TruncateMod, Pairwise<Floats>) {
  static constexpr auto dtypes = "signed";
  static auto apply(auto x, auto y) { return std::fmod(x, y); }
};

SYMGRAD_MAP(FloorMod, Pairwise<Floats>) {
  static constexpr auto dtypes = "number";
  static auto apply(auto x, auto y) {
    const auto remainder = std::fmod(x, y);
    return is_past_floor(remainder, y) ? remainder + y : remainder;
  }
  static Extent on_extents(Extent x, Extent y) { return x - floor_quotient(x, y) * y; }
};

// The public ops check their operands, and then expand to these. But the unused lanes of a vector, and hoisted nodes,
// escape that check, so these must not trap on any operand. Overflow wraps.
struct Unchecked : Pairwise<Integers> {
  static constexpr bool is_internal = true;
};

SYMGRAD_MAP(UncheckedDiv, Unchecked) {
  static std::int64_t apply(std::int64_t x, std::int64_t y) {
    if (y == -1) return static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(x));
    return y == 0 ? 0 : x / y;
  }
};

SYMGRAD_MAP(UncheckedFloorDiv, Unchecked) {
  static std::int64_t apply(std::int64_t x, std::int64_t y) {
    return y == 0 || y == -1 ? UncheckedDiv::apply(x, y) : x / y - (is_past_floor(x % y, y) ? 1 : 0);
  }
  static constexpr auto on_extents = floor_quotient;
};

SYMGRAD_MAP(UncheckedPow, Unchecked) {
  static std::uint64_t apply(std::uint64_t base, std::int64_t exponent) {
    std::uint64_t result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
    return result;
  }
};

}  // namespace

Extent floor_quotient(Extent x, Extent y) { return known_less(0, y) ? floor_div(x, y) : Extent::opaque(); }

std::span<const MapOp> scalar_ops() { return SYMGRAD_MAPS_ABOVE(ScalarFunctions); }

}  // namespace symgrad::detail
