#include "../../autodiff/loops/map_functions.hpp"
#include "map_structs.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

/// The gradient of a function, from its result `y`.
struct FromResult : Binary<Floats> {
  static constexpr std::uint8_t zero_guards = 0b10;
  static constexpr auto arguments = "y: T, dy: T -> z: T";
  static constexpr bool broadcasts = false;
  static constexpr double cost = 0.03;
};

SYMGRAD_MAP(Exp, Unary<Floats>) {
  static constexpr double cost = 0.15;
  static auto apply(auto x) { return simd::exp(x); }
};

SYMGRAD_MAP(Log, Unary<Floats>) {
  static constexpr double cost = 0.3;
  static auto apply(auto x) { return simd::log(x); }
};

SYMGRAD_MAP(Sqrt, Unary<Floats>) {
  static constexpr bool is_short = true;
  static constexpr double cost = 0.15;
  static auto apply(auto x) { return sqrt(x); }
};

SYMGRAD_MAP(SqrtGrad, FromResult) {
  static constexpr double cost = 0.1;
  static auto apply(auto y, auto dy) { return unless_zero(dy, dy / (y + y)); }
};

// x / sqrt(y), where y is a sum of squares that includes x². If y has overflowed, the divisor is the larger of |x| and
// the square root of the largest float.
SYMGRAD_MAP(OverRootOfSquares, Binary<Floats>) {
  static constexpr bool is_short = true;
  static constexpr bool is_internal = true;
  static constexpr double cost = 0.25;
  template <class B>
  static B apply(B x, B y) {
    const B root = sqrt(at_most(y, B(std::numeric_limits<typename B::value_type>::max())));
    return unless_zero(x, x / at_least(root, abs(x)));
  }
};

SYMGRAD_MAP(Tanh, Unary<Floats>) {
  static constexpr double cost = 0.15;
  static auto apply(auto x) { return simd::tanh(x); }
};

SYMGRAD_MAP(TanhGrad, FromResult) {
  static constexpr bool is_short = true;
  static auto apply(auto y, auto dy) { return unless_zero(dy, (decltype(y)(1) - y * y) * dy); }
};

SYMGRAD_MAP(Sigmoid, Unary<Floats>) {
  static constexpr double cost = 0.2;
  static auto apply(auto x) { return simd::sigmoid(x); }
};

SYMGRAD_MAP(SigmoidGrad, FromResult) {
  static constexpr bool is_short = true;
  static auto apply(auto y, auto dy) { return unless_zero(dy, y * (decltype(y)(1) - y) * dy); }
};

SYMGRAD_MAP(Expm1, Unary<Floats>) {
  static constexpr double cost = 0.2;
  static auto apply(auto x) { return simd::expm1(x); }
};

SYMGRAD_MAP(Log1p, Unary<Floats>) {
  static constexpr double cost = 0.4;
  static auto apply(auto x) { return simd::log1p(x); }
};

SYMGRAD_MAP(Rsqrt, Unary<Floats>) {
  static constexpr bool is_short = true;
  static constexpr double cost = 0.25;
  static auto apply(auto x) { return decltype(x)(1) / sqrt(x); }
};

SYMGRAD_MAP(RsqrtGrad, FromResult) {
  static auto apply(auto y, auto dy) { return unless_zero(dy, decltype(y)(-0.5) * (dy * y) * (y * y)); }
};

SYMGRAD_MAP(ReciprocalGrad, FromResult) {
  static auto apply(auto y, auto dy) { return unless_zero(dy, decltype(y)(-1) * dy * y * y); }
};

SYMGRAD_MAP(Sin, Unary<Floats>) {
  static constexpr double cost = 0.3;
  static auto apply(auto x) { return simd::sin(x); }
};

SYMGRAD_MAP(Cos, Unary<Floats>) {
  static constexpr double cost = 0.3;
  static auto apply(auto x) { return simd::cos(x); }
};

SYMGRAD_MAP(Log2, Unary<Floats>) {
  static constexpr double cost = 0.3;
  static auto apply(auto x) { return simd::log2(x); }
};

SYMGRAD_MAP(Log10, Unary<Floats>) {
  static constexpr double cost = 0.3;
  static auto apply(auto x) { return simd::log10(x); }
};

// exp(log|x| / 3), refined by one step of Newton's method.
SYMGRAD_MAP(Cbrt, Unary<Floats>) {
  static constexpr double cost = 0.6;
  template <class B, class T = typename B::value_type>
  static B apply(B x) {
    const B size = abs(x);
    const B rough = simd::exp(simd::log(size) * B(T(1) / 3));
    const B root = multiply_add(size / (rough * rough) - rough, B(T(1) / 3), rough);
    return flip_sign(select(isnan(root), rough, root), x);
  }
};

// Scales by a power of two, which is exact, so that the squares neither overflow nor underflow.
SYMGRAD_MAP(Hypot, Binary<Floats>) {
  static constexpr double cost = 0.3;
  template <class B, class T = typename B::value_type>
  static B apply(B x, B y) {
    constexpr T bound = sizeof(T) == 4 ? 0x1p35 : 0x1p400;
    constexpr T shift = sizeof(T) == 4 ? 0x1p85 : 0x1p600;
    const B longer = at_least(abs(x), abs(y));
    const auto scale = [&](T factor) {
      return select(longer > B(bound), B(1 / factor), select(longer < B(1 / bound), B(factor), B(1)));
    };
    const B down_scale = scale(shift);
    const B a = x * down_scale;
    const B b = y * down_scale;
    const B length = sqrt(a * a + b * b) * scale(1 / shift);
    return select((abs(x) == B(infinity<T>)) | (abs(y) == B(infinity<T>)), B(infinity<T>), length);
  }
};

SYMGRAD_MAP(LogAddExp, Binary<Floats>) {
  static constexpr double cost = 0.6;
  template <class B>
  static B apply(B x, B y) {
    return maximum(x, y) + simd::log1p(simd::exp(select(x == y, B(0), B(0) - abs(x - y))));
  }
};

SYMGRAD_MAP(Pow, Binary<Floats>) {
  static constexpr auto dtypes = "signed";
  static constexpr double cost = 3;
  template <class T>
  static constexpr bool is_traced = false;
  static auto apply(auto x, auto y) { return simd::pow(x, y); }
};

}  // namespace

template <>
const FunctionOps& kernel_table<FunctionOps, simd::isa>() {
  static constexpr FunctionOps table = {SYMGRAD_MAPS_ABOVE(VectorFunctions)};
  return table;
}

}  // namespace symgrad::detail
