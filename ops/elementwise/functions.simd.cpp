#include "map_loops.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

/// The gradient of a function, from its result `y`.
struct FromResult : Binary<Floats> {
  static constexpr auto arguments = "y: T, dy: T -> z: T";
  static constexpr bool broadcasts = false;
  static constexpr double cost = 0.03;
};

struct Exp : Unary<Floats> {
  static constexpr auto name = "Exp";
  static constexpr double cost = 0.15;
  static auto apply(auto x) { return simd::exp(x); }
};

struct Log : Unary<Floats> {
  static constexpr auto name = "Log";
  static constexpr double cost = 0.3;
  static auto apply(auto x) { return simd::log(x); }
};

struct Sqrt : Unary<Floats> {
  static constexpr auto name = "Sqrt";
  static constexpr bool is_short = true;
  static constexpr double cost = 0.15;
  static auto apply(auto x) { return sqrt(x); }
};

struct SqrtGrad : FromResult {
  static constexpr auto name = "SqrtGrad";
  static constexpr double cost = 0.1;
  static auto apply(auto y, auto dy) { return unless_zero(dy, dy / (y + y)); }
};

// x / sqrt(y), for a sum of squares y that has x² among its terms. If y has overflowed, the largest root or |x| stands
// in.
struct OverRootOfSquares : Binary<Floats> {
  static constexpr auto name = "OverRootOfSquares";
  static constexpr bool is_short = true;
  static constexpr bool is_internal = true;
  static constexpr double cost = 0.25;
  template <class B>
  static B apply(B x, B y) {
    const B root = sqrt(at_most(y, B(std::numeric_limits<typename B::value_type>::max())));
    return unless_zero(x, x / at_least(root, abs(x)));
  }
};

struct Tanh : Unary<Floats> {
  static constexpr auto name = "Tanh";
  static constexpr double cost = 0.15;
  static auto apply(auto x) { return simd::tanh(x); }
};

struct TanhGrad : FromResult {
  static constexpr auto name = "TanhGrad";
  static constexpr bool is_short = true;
  static auto apply(auto y, auto dy) { return unless_zero(dy, (decltype(y)(1) - y * y) * dy); }
};

struct Sigmoid : Unary<Floats> {
  static constexpr auto name = "Sigmoid";
  static constexpr double cost = 0.2;
  static auto apply(auto x) { return simd::sigmoid(x); }
};

struct SigmoidGrad : FromResult {
  static constexpr auto name = "SigmoidGrad";
  static constexpr bool is_short = true;
  static auto apply(auto y, auto dy) { return unless_zero(dy, y * (decltype(y)(1) - y) * dy); }
};

struct Expm1 : Unary<Floats> {
  static constexpr auto name = "Expm1";
  static constexpr double cost = 0.2;
  static auto apply(auto x) { return simd::expm1(x); }
};

struct Log1p : Unary<Floats> {
  static constexpr auto name = "Log1p";
  static constexpr double cost = 0.4;
  static auto apply(auto x) { return simd::log1p(x); }
};

struct Rsqrt : Unary<Floats> {
  static constexpr auto name = "Rsqrt";
  static constexpr bool is_short = true;
  static constexpr double cost = 0.25;
  static auto apply(auto x) { return decltype(x)(1) / sqrt(x); }
};

struct RsqrtGrad : FromResult {
  static constexpr auto name = "RsqrtGrad";
  static auto apply(auto y, auto dy) { return unless_zero(dy, decltype(y)(-0.5) * (dy * y) * (y * y)); }
};

struct ReciprocalGrad : FromResult {
  static constexpr auto name = "ReciprocalGrad";
  static auto apply(auto y, auto dy) { return unless_zero(dy, decltype(y)(-1) * dy * y * y); }
};

struct Sin : Unary<Floats> {
  static constexpr auto name = "Sin";
  static constexpr double cost = 0.3;
  static auto apply(auto x) { return simd::sin(x); }
};

struct Cos : Unary<Floats> {
  static constexpr auto name = "Cos";
  static constexpr double cost = 0.3;
  static auto apply(auto x) { return simd::cos(x); }
};

struct Erf : Unary<Floats> {
  static constexpr auto name = "Erf";
  static constexpr double cost = 0.6;
  template <class T>
  static constexpr bool is_traced = sizeof(T) == 4;
  static auto apply(auto x) { return simd::erf(x); }
};

struct Erfc : Unary<Floats> {
  static constexpr auto name = "Erfc";
  static constexpr double cost = 0.5;
  template <class T>
  static constexpr bool is_traced = sizeof(T) == 4;
  static auto apply(auto x) { return simd::erfc(x); }
};

struct Pow : Binary<Floats> {
  static constexpr auto name = "Pow";
  static constexpr auto dtypes = "signed";
  static constexpr double cost = 3;
  template <class T>
  static constexpr bool is_traced = false;
  static auto apply(auto x, auto y) { return simd::pow(x, y); }
};

}  // namespace

template <>
const FunctionOps& kernel_table<FunctionOps, simd::isa>() {
  static constexpr FunctionOps table = {
      map_ops<Exp, Log, Sqrt, SqrtGrad, OverRootOfSquares, Tanh, TanhGrad, Sigmoid, SigmoidGrad, Expm1, Log1p, Rsqrt,
              RsqrtGrad, ReciprocalGrad, Sin, Cos, Erf, Erfc, Pow>};
  return table;
}

}  // namespace symgrad::detail
