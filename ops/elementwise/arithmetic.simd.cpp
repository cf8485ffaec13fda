#include "../../autodiff/loops/map_functions.hpp"
#include "map_structs.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

SYMGRAD_MAP(AddV2, Binary<Numbers>) {
  static constexpr auto algebra = MapAlgebra::sum;
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return x + y; }
  static Extent on_extents(Extent x, Extent y) { return x + y; }
};

SYMGRAD_MAP(Sub, Binary<Numbers>) {
  static constexpr auto algebra = MapAlgebra::difference;
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return x - y; }
  static Extent on_extents(Extent x, Extent y) { return x - y; }
};

SYMGRAD_MAP(Mul, Binary<Numbers>) {
  static constexpr auto algebra = MapAlgebra::product;
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return x * y; }
  static Extent on_extents(Extent x, Extent y) { return x * y; }
};

SYMGRAD_MAP(RealDiv, Binary<Floats>) {
  static constexpr auto algebra = MapAlgebra::quotient;
  static constexpr bool is_short = true;
  static constexpr auto dtypes = "number";
  static constexpr double cost = 0.1;
  static auto apply(auto x, auto y) { return x / y; }
};

// Not a subtraction from zero, so that the sign of a zero flips too.
SYMGRAD_MAP(Neg, Unary<Signed>) {
  static constexpr std::uint8_t factors = 0b1;
  static constexpr bool is_short = true;
  template <class V>
  static V apply(V x) {
    if constexpr (OfFloats<V>) return x ^ V(-0.0F);
    if constexpr (!OfFloats<V>) return V(0) - x;
  }
};

SYMGRAD_MAP(Square, Unary<Numbers>) {
  static constexpr std::uint8_t factors = 0b1;
  static constexpr bool is_short = true;
  static auto apply(auto x) { return x * x; }
};

SYMGRAD_MAP(Maximum, Binary<Numbers>) {
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return maximum(x, y); }
  static Extent on_extents(Extent x, Extent y) { return max(x, y); }
};

SYMGRAD_MAP(Minimum, Binary<Numbers>) {
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return minimum(x, y); }
  static Extent on_extents(Extent x, Extent y) { return min(x, y); }
};

SYMGRAD_MAP(MulNoNan, Binary<Floats>) {
  static constexpr std::uint8_t zero_guards = 0b10;
  static constexpr auto algebra = MapAlgebra::product;
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return unless_zero(y, x * y); }
};

SYMGRAD_MAP(ZeroProduct, Binary<Floats>) {
  static constexpr std::uint8_t zero_guards = 0b11;
  static constexpr auto algebra = MapAlgebra::product;
  static constexpr bool is_short = true;
  static auto apply(auto x, auto y) { return unless_zero(x, unless_zero(y, x * y)); }
};

SYMGRAD_MAP(Xdivy, Binary<Floats>) {
  static constexpr std::uint8_t zero_guards = 0b01;
  static constexpr auto algebra = MapAlgebra::quotient;
  static constexpr bool is_short = true;
  static constexpr double cost = 0.1;
  static auto apply(auto x, auto y) { return unless_zero(x, x / y); }
};

// x y + z, rounded once where the instruction set can. Small products are made of it.
SYMGRAD_MAP(MultiplyAdd, Ternary<Floats>) {
  static constexpr bool is_short = true;
  static constexpr bool is_internal = true;
  static auto apply(auto x, auto y, auto z) { return multiply_add(x, y, z); }
};

SYMGRAD_MAP(DivNoNan, Binary<Floats>) {
  static constexpr auto algebra = MapAlgebra::quotient;
  static constexpr double cost = 0.1;
  static auto apply(auto x, auto y) { return unless_zero(y, x / y); }
};

SYMGRAD_MAP(Abs, Unary<Floats>) {
  static constexpr std::uint8_t factors = 0b1;
  static constexpr bool is_short = true;
  static constexpr auto dtypes = "signed";
  static auto apply(auto x) { return abs(x); }
};

SYMGRAD_MAP(Sign, Unary<Floats>) {
  static constexpr auto dtypes = "signed";
  template <class B>
  static B apply(B x) {
    return select(x > B(0), B(1), select(x < B(0), B(-1), x));
  }
};

SYMGRAD_MAP(Round, Unary<Floats>) {
  static constexpr auto dtypes = "signed";
  static constexpr double cost = 0.04;
  static auto apply(auto x) { return round_to_even(x); }
};

SYMGRAD_MAP(Floor, Unary<Floats>) {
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
  static constexpr ArithmeticOps table = {SYMGRAD_MAPS_ABOVE(VectorFunctions)};
  return table;
}

}  // namespace symgrad::detail
