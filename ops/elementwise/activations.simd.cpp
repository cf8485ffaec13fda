#include "../../autodiff/loops/map_functions.hpp"
#include "../special/vector_erf.hpp"
#include "activation_constants.hpp"
#include "map_structs.hpp"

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
  static constexpr std::uint8_t factors = 0b01;
  static constexpr auto arguments = "gradients: T, features: T -> backprops: T";
  static constexpr bool broadcasts = false;
};

/// The gradient of an activation, from its result.
struct FromOutputs : FromFeatures {
  static constexpr auto arguments = "gradients: T, outputs: T -> backprops: T";
};

SYMGRAD_MAP(Relu, Activation<Numbers>) {
  static constexpr bool is_short = true;
  static constexpr double cost = 0.02;
  static auto apply(auto x) { return at_least(x, decltype(x)(0)); }
};

SYMGRAD_MAP(ReluGrad, FromFeatures) {
  static constexpr bool is_short = true;
  static constexpr auto dtypes = "number";
  static auto apply(auto dy, auto x) { return only_where(x > decltype(x)(0), dy); }
};

SYMGRAD_MAP(LeakyRelu, Activation<Floats>) {
  static constexpr double cost = 0.03;
  static constexpr auto attr = "alpha";
  static constexpr double attr_default = 0.2F;  // TensorFlow's attrs are float32.
  static auto apply(auto x, auto alpha) { return select(x > decltype(x)(0), x, x * alpha); }
};

SYMGRAD_MAP(LeakyReluGrad, FromFeatures) {
  static constexpr auto attr = LeakyRelu::attr;
  static constexpr double attr_default = LeakyRelu::attr_default;
  static auto apply(auto dy, auto x, auto alpha) { return select(x > decltype(x)(0), dy, dy * alpha); }
};

SYMGRAD_MAP(Elu, Activation<Floats>) {
  static auto apply(auto x) { return select(x < decltype(x)(0), simd::expm1(x), x); }
};

SYMGRAD_MAP(EluGrad, FromOutputs) {
  static auto apply(auto dy, auto y) { return select(y < decltype(y)(0), (y + decltype(y)(1)) * dy, dy); }
};

SYMGRAD_MAP(Softplus, Activation<Floats>) {
  static constexpr double cost = 0.6;
  template <class B>
  static B apply(B x) {
    return maximum(x, B(0)) + simd::log1p(simd::exp(B(0) - abs(x)));
  }
};

// Each of these four is x times a gate that rises from 0 to 1.

template <class B>
struct GateAndSlope {
  B gate, slope;
};

struct GeluGate : Activation<Floats> {
  template <class B>
  static B gate(B x) {
    // (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel below 0.
    return sigmoid_complement(x * polynomial(x * x, -2 * gelu_linear, -2 * gelu_cubic));
  }
  template <class B>
  static GateAndSlope<B> with_slope(B x) {
    const B y = gate(x);
    return {y, y * (B(1) - y) * polynomial(x * x, 2 * gelu_linear, 6 * gelu_cubic)};
  }
};

struct GeluErfGate : Activation<Floats> {
  static constexpr double cost = 0.6;
  static auto gate(auto x) { return simd::ndtr(x); }
  template <class B>
  static GateAndSlope<B> with_slope(B x) {
    const B bell = gaussian(x, 0.5);
    return {ndtr_from_bell(x, bell), spread<B>(normal_peak) * bell};
  }
};

struct SiluGate : Activation<Floats> {
  static auto gate(auto x) { return simd::sigmoid(x); }
  template <class B>
  static GateAndSlope<B> with_slope(B x) {
    const B y = gate(x);
    return {y, y * (B(1) - y)};
  }
};

// With e = exp(x) and n = e (e + 2), tanh(softplus(x)) is n / (n + 2).
struct MishGate : Activation<Floats> {
  template <class B>
  static GateAndSlope<B> with_slope(B x) {
    const B e = simd::exp(at_most(x, B(30)));
    const B n = e * (e + B(2));
    const B sum = n + B(2);
    return {n / sum, B(4) * (e / sum) * ((e + B(1)) / sum)};
  }
  static auto gate(auto x) { return with_slope(x).gate; }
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
  static constexpr std::uint8_t zero_guards = 0b01;
  static constexpr double cost = F::cost + 0.1;
  static auto apply(auto dy, auto features) {
    const auto x = clamp(features, -gate_limit, gate_limit);
    const auto [gate, slope] = F::with_slope(x);
    return unless_zero(dy, multiply_add(x, slope, gate) * dy);
  }
};

SYMGRAD_MAP(Gelu, Gated<GeluGate>) {};
SYMGRAD_MAP(GeluGrad, GatedGrad<GeluGate>) {};
SYMGRAD_MAP(GeluErf, Gated<GeluErfGate>) {};
SYMGRAD_MAP(GeluErfGrad, GatedGrad<GeluErfGate>) {};
SYMGRAD_MAP(Silu, Gated<SiluGate>) {};
SYMGRAD_MAP(SiluGrad, GatedGrad<SiluGate>) {};
SYMGRAD_MAP(Mish, Gated<MishGate>) {};
SYMGRAD_MAP(MishGrad, GatedGrad<MishGate>) {};

}  // namespace

template <>
const ActivationOps& kernel_table<ActivationOps, simd::isa>() {
  static constexpr ActivationOps table = {SYMGRAD_MAPS_ABOVE(VectorFunctions)};
  return table;
}

}  // namespace symgrad::detail
