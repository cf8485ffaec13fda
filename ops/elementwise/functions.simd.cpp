#include "map_loops.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

/// The gradient of a function, from its result `y`.
struct FromResult : Binary<Floats> {
  static constexpr auto arguments = "y: T, dy: T -> z: T";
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
  static auto apply(auto x) { return xsimd::log(x); }
};

struct Sqrt : Unary<Floats> {
  static constexpr auto name = "Sqrt";
  static constexpr double cost = 0.15;
  static auto apply(auto x) { return xsimd::sqrt(x); }
};

struct SqrtGrad : FromResult {
  static constexpr auto name = "SqrtGrad";
  static constexpr double cost = 0.1;
  static auto apply(auto y, auto dy) { return unless_zero(dy, dy / (y + y)); }
};

struct Tanh : Unary<Floats> {
  static constexpr auto name = "Tanh";
  static constexpr double cost = 0.15;
  static auto apply(auto x) { return simd::tanh(x); }
};

struct TanhGrad : FromResult {
  static constexpr auto name = "TanhGrad";
  static auto apply(auto y, auto dy) { return unless_zero(dy, (decltype(y)(1) - y * y) * dy); }
};

struct Sigmoid : Unary<Floats> {
  static constexpr auto name = "Sigmoid";
  static constexpr double cost = 0.2;
  static auto apply(auto x) { return simd::sigmoid(x); }
};

struct SigmoidGrad : FromResult {
  static constexpr auto name = "SigmoidGrad";
  static auto apply(auto y, auto dy) { return unless_zero(dy, y * (decltype(y)(1) - y) * dy); }
};

struct Relu : Unary<Numbers> {
  static constexpr auto name = "Relu";
  static constexpr auto arguments = "features: T -> activations: T";
  static auto apply(auto x) { return maximum(x, decltype(x)(0)); }
};

struct ReluGrad : Binary<Floats> {
  static constexpr auto name = "ReluGrad";
  static constexpr auto arguments = "gradients: T, features: T -> backprops: T";
  static auto apply(auto dy, auto x) { return xsimd::select(x > decltype(x)(0), dy, decltype(x)(0)); }
};

}  // namespace

template <>
const FunctionOps& kernel_table<FunctionOps, simd::isa>() {
  static constexpr FunctionOps table = {
      map_ops<Exp, Log, Sqrt, SqrtGrad, Tanh, TanhGrad, Sigmoid, SigmoidGrad, Relu, ReluGrad>};
  return table;
}

}  // namespace symgrad::detail
