#include "map_loops.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

struct AddV2 : Binary<Numbers> {
  static constexpr auto name = "AddV2";
  static constexpr auto algebra = MapAlgebra::sum;
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return x + y; }
  static Extent on_extents(Extent x, Extent y) { return x + y; }
};

struct Sub : Binary<Numbers> {
  static constexpr auto name = "Sub";
  static constexpr auto algebra = MapAlgebra::difference;
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return x - y; }
  static Extent on_extents(Extent x, Extent y) { return x - y; }
};

struct Mul : Binary<Numbers> {
  static constexpr auto name = "Mul";
  static constexpr auto algebra = MapAlgebra::product;
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return x * y; }
  static Extent on_extents(Extent x, Extent y) { return x * y; }
};

struct RealDiv : Binary<Floats> {
  static constexpr auto name = "RealDiv";
  static constexpr auto algebra = MapAlgebra::quotient;
  static constexpr bool is_short = true;
  static constexpr auto dtypes = "number";
  static constexpr double cost = 0.1;
  static auto apply(auto x, auto y) { return x / y; }
};

// Not a subtraction from zero, so that the sign of a zero flips too.
struct Neg : Unary<Signed> {
  static constexpr auto name = "Neg";
  static constexpr bool is_short = true;
  template <class V>
  static V apply(V x) {
    if constexpr (OfFloats<V>) return x ^ V(-0.0F);
    if constexpr (!OfFloats<V>) return V(0) - x;
  }
};

struct Square : Unary<Numbers> {
  static constexpr auto name = "Square";
  static constexpr bool is_short = true;
  static auto apply(auto x) { return x * x; }
};

struct Maximum : Binary<Numbers> {
  static constexpr auto name = "Maximum";
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return maximum(x, y); }
  static Extent on_extents(Extent x, Extent y) { return max(x, y); }
};

struct Minimum : Binary<Numbers> {
  static constexpr auto name = "Minimum";
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return minimum(x, y); }
  static Extent on_extents(Extent x, Extent y) { return min(x, y); }
};

struct MulNoNan : Binary<Floats> {
  static constexpr auto name = "MulNoNan";
  static constexpr std::uint8_t zero_guards = 0b10;
  static constexpr auto algebra = MapAlgebra::product;
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return unless_zero(y, x * y); }
};

struct ZeroProduct : Binary<Floats> {
  static constexpr auto name = "ZeroProduct";
  static constexpr std::uint8_t zero_guards = 0b11;
  static constexpr auto algebra = MapAlgebra::product;
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return unless_zero(x, unless_zero(y, x * y)); }
};

struct Xdivy : Binary<Floats> {
  static constexpr auto name = "Xdivy";
  static constexpr std::uint8_t zero_guards = 0b01;
  static constexpr auto algebra = MapAlgebra::quotient;
  static constexpr bool is_short = true;
  static constexpr double cost = 0.1;
  static auto apply(auto x, auto y) { return unless_zero(x, x / y); }
};

// x y + z, rounded once where the instruction set can. Small products are made of it.
struct MultiplyAdd : MapDefaults<Floats, 3> {
  static constexpr auto name = "MultiplyAdd";
  static constexpr auto arguments = "x: T, y: T, z: T -> sum: T";
  static constexpr bool is_short = true;
  static constexpr bool is_internal = true;
  static auto apply(auto x, auto y, auto z) { return multiply_add(x, y, z); }
};

struct DivNoNan : Binary<Floats> {
  static constexpr auto name = "DivNoNan";
  static constexpr auto algebra = MapAlgebra::quotient;
  static constexpr double cost = 0.1;
  static auto apply(auto x, auto y) { return unless_zero(y, x / y); }
};

struct Abs : Unary<Floats> {
  static constexpr auto name = "Abs";
  static constexpr bool is_short = true;
  static constexpr auto dtypes = "signed";
  static auto apply(auto x) { return abs(x); }
};

struct Sign : Unary<Floats> {
  static constexpr auto name = "Sign";
  static constexpr auto dtypes = "signed";
  template <class B>
  static B apply(B x) {
    return select(x > B(0), B(1), select(x < B(0), B(-1), x));
  }
};

struct Round : Unary<Floats> {
  static constexpr auto name = "Round";
  static constexpr auto dtypes = "signed";
  static constexpr double cost = 0.04;
  static auto apply(auto x) { return round_to_even(x); }
};

struct Floor : Unary<Floats> {
  static constexpr auto name = "Floor";
  static constexpr double cost = 0.05;
  template <class B>
  static B apply(B x) {
    const B nearest = round_to_even(x);
    return select(nearest > x, nearest - B(1), nearest);
  }
};

}  // namespace

template <>
const ArithmeticOps& kernel_table<ArithmeticOps, simd::isa>() {
  static constexpr ArithmeticOps table = {map_ops<AddV2, Sub, Mul, RealDiv, Neg, Square, Maximum, Minimum, MulNoNan,
                                                  ZeroProduct, Xdivy, MultiplyAdd, DivNoNan, Abs, Sign, Round, Floor>};
  return table;
}

}  // namespace symgrad::detail
