#include "../../autodiff/loops/map_functions.hpp"
#include "map_structs.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

SYMGRAD_MAP(Less, Comparison<Numbers>) {
  static auto apply(auto x, auto y) { return x < y; }
};

SYMGRAD_MAP(LessEqual, Comparison<Numbers>) {
  static auto apply(auto x, auto y) { return x <= y; }
};

SYMGRAD_MAP(Greater, Comparison<Numbers>) {
  static auto apply(auto x, auto y) { return x > y; }
};

SYMGRAD_MAP(GreaterEqual, Comparison<Numbers>) {
  static auto apply(auto x, auto y) { return x >= y; }
};

SYMGRAD_MAP(Equal, Comparison<AllDTypes>) {
  static auto apply(auto x, auto y) { return x == y; }
};

SYMGRAD_MAP(NotEqual, Comparison<AllDTypes>) {
  static auto apply(auto x, auto y) { return x != y; }
};

SYMGRAD_MAP(LogicalAnd, Binary<Bools>) {
  static constexpr auto arguments = "x: bool, y: bool -> z: bool";
  static auto apply(auto x, auto y) { return x & y; }
};

SYMGRAD_MAP(LogicalOr, Binary<Bools>) {
  static constexpr auto arguments = "x: bool, y: bool -> z: bool";
  static auto apply(auto x, auto y) { return x | y; }
};

SYMGRAD_MAP(LogicalNot, Unary<Bools>) {
  static constexpr auto arguments = "x: bool -> y: bool";
  static auto apply(auto x) { return x ^ decltype(x)(1); }
};

SYMGRAD_MAP(SelectV2, Ternary<AllDTypes>) {
  static constexpr auto algebra = MapAlgebra::choice;
  static constexpr auto arguments = "condition: bool, t: T, e: T -> output: T";
  static constexpr bool on_scalars = true;
  static constexpr bool takes_condition = true;
  static auto apply(Bool condition, auto then, auto otherwise) { return condition != 0 ? then : otherwise; }
  static auto apply(loops::Traced<bool> condition, auto then, auto otherwise) {
    return select(condition, then, otherwise);
  }
};

}  // namespace

template <>
const LogicOps& kernel_table<LogicOps, simd::isa>() {
  static constexpr LogicOps table = {SYMGRAD_MAPS_ABOVE(VectorFunctions)};
  return table;
}

}  // namespace symgrad::detail
