#include "activation_constants.hpp"
#include "map_loops.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

template <class Set>
struct Activation : Unary<Set> {
  static constexpr auto arguments = "features: T -> activations: T";
  static constexpr double cost = 0.25;
};

/// The gradient of an activation, from its input.
struct FromFeatures : Binary<Floats> {
  static constexpr auto arguments = "gradients: T, features: T -> backprops: T";
  static constexpr bool broadcasts = false;
};

/// The gradient of an activation, from its result.
struct FromOutputs : FromFeatures {
  static constexpr auto arguments = "gradients: T, outputs: T -> backprops: T";
};

template <class B>
B all(double value) {
  return B(static_cast<typename B::value_type>(value));
}

struct Relu : Activation<Numbers> {
  static constexpr auto name = "Relu";
  static constexpr bool is_short = true;
  static constexpr double cost = 0.02;
  static auto apply(auto x) { return at_least(x, decltype(x)(0)); }
};

struct ReluGrad : FromFeatures {
  static constexpr auto name = "ReluGrad";
  static constexpr bool is_short = true;
  static constexpr auto dtypes = "number";
  static auto apply(auto dy, auto x) { return only_where(x > decltype(x)(0), dy); }
};

struct LeakyRelu : Activation<Floats> {
  static constexpr auto name = "LeakyRelu";
  static constexpr double cost = 0.03;
  static constexpr auto attr = "alpha";
  static constexpr double attr_default = 0.2F;  // TensorFlow's attrs are float32.
  static auto apply(auto x, auto alpha) { return select(x > decltype(x)(0), x, x * alpha); }
};

struct LeakyReluGrad : FromFeatures {
  static constexpr auto name = "LeakyReluGrad";
  static constexpr auto attr = LeakyRelu::attr;
  static constexpr double attr_default = LeakyRelu::attr_default;
  static auto apply(auto dy, auto x, auto alpha) { return select(x > decltype(x)(0), dy, dy * alpha); }
};

struct Elu : Activation<Floats> {
  static constexpr auto name = "Elu";
  static auto apply(auto x) { return select(x < decltype(x)(0), simd::expm1(x), x); }
};

struct EluGrad : FromOutputs {
  static constexpr auto name = "EluGrad";
  static auto apply(auto dy, auto y) { return select(y < decltype(y)(0), (y + decltype(y)(1)) * dy, dy); }
};

struct Softplus : Activation<Floats> {
  static constexpr auto name = "Softplus";
  static constexpr double cost = 0.6;
  template <class B>
  static B apply(B x) {
    return maximum(x, B(0)) + simd::log1p(simd::exp(B(0) - abs(x)));
  }
};

// Each of these three is x times a gate that rises from 0 to 1.

struct Gelu : Activation<Floats> {
  static constexpr auto name = "Gelu";
  template <class B>
  static B gate(B x) {
    // (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel below 0.
    return sigmoid_complement(x * polynomial(x * x, -2 * gelu_linear, -2 * gelu_cubic));
  }
  template <class B>
  static B gate_slope(B x, B gate) {
    return gate * (B(1) - gate) * polynomial(x * x, 2 * gelu_linear, 6 * gelu_cubic);
  }
};

struct GeluErf : Activation<Floats> {
  static constexpr auto name = "GeluErf";
  static constexpr double cost = 0.6;
  template <class T>
  static constexpr bool is_traced = sizeof(T) == 4;
  template <class B>
  static B gate(B x) {
    return B(0.5) * simd::erfc(x * all<B>(-std::numbers::sqrt2 / 2));
  }
  template <class B>
  static B gate_slope(B x, B /*gate*/) {
    return all<B>(normal_peak) * simd::exp(B(-0.5) * x * x);
  }
};

struct Silu : Activation<Floats> {
  static constexpr auto name = "Silu";
  static auto gate(auto x) { return simd::sigmoid(x); }
  static auto gate_slope(auto x, auto gate) { return gate * (decltype(x)(1) - gate); }
};

template <class F>
struct Gated : F {
  static auto apply(auto x) {
    const auto gate = F::gate(x);
    return unless_zero(gate, x * gate);
  }
};

template <class F>
struct GatedGrad : FromFeatures {
  static constexpr double cost = F::cost + 0.1;
  template <class T>
  static constexpr bool is_traced = F::template is_traced<T>;
  static auto apply(auto dy, auto features) {
    const auto x = clamp(features, -gate_limit, gate_limit);
    const auto gate = F::gate(x);
    return unless_zero(dy, multiply_add(x, F::gate_slope(x, gate), gate) * dy);
  }
};

struct GeluGrad : GatedGrad<Gelu> {
  static constexpr auto name = "GeluGrad";
};

struct GeluErfGrad : GatedGrad<GeluErf> {
  static constexpr auto name = "GeluErfGrad";
};

struct SiluGrad : GatedGrad<Silu> {
  static constexpr auto name = "SiluGrad";
};

}  // namespace

template <>
const ActivationOps& kernel_table<ActivationOps, simd::isa>() {
  static constexpr ActivationOps table = {
      map_ops<Relu, ReluGrad, LeakyRelu, LeakyReluGrad, Elu, EluGrad, Softplus, Gated<Gelu>, GeluGrad, Gated<GeluErf>,
              GeluErfGrad, Gated<Silu>, SiluGrad>};
  return table;
}

}  // namespace symgrad::detail
