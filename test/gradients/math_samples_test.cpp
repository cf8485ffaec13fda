#include <symgrad/ops/elementwise/check.hpp>
#include <symgrad/ops/reduce/gradient_ops.hpp>

#include "samples.hpp"

namespace symgrad::test {
namespace {

using X = const Outputs&;
using Domain = std::pair<double, double>;
constexpr Domain positive = {0.5, 2};
constexpr Domain within_one = {-0.9, 0.9};

GradientSample unary(const char* op, Domain domain = {-2, 2}) {
  return {op, {{17}}, [op](X x) { return op_named(op, x); }, domain};
}

GradientSample binary(const char* op, Domain domain = {-2, 2}) {
  return {op, {{2, 1, 3}, {4, 1}}, [op](X x) { return op_named(op, x); }, domain};
}

/// For an op whose two operands do not broadcast.
GradientSample paired(const char* op, Domain domain = {-2, 2}) {
  return {op, {{2, 5}, {2, 5}}, [op](X x) { return op_named(op, x); }, domain};
}

const AddSamples arithmetic = {
    binary("Add"),
    binary("AddV2"),
    binary("Sub"),
    binary("Mul"),
    binary("MulNoNan"),
    binary("ZeroProduct"),
    binary("RealDiv", positive),
    binary("Div", positive),
    binary("DivNoNan", positive),
    binary("Xdivy", positive),
    binary("FloorMod"),
    binary("TruncateMod"),
    binary("Mod"),
    binary("Pow", positive),
    binary("Atan2"),
    binary("Xlogy", positive),
    binary("Xlog1py", positive),
    binary("SquaredDifference"),
    binary("Maximum"),
    binary("Minimum"),
    unary("Neg"),
    unary("Abs"),
    unary("Square"),
    unary("Identity"),
    {"Pow", {{5}}, [](X x) { return pow(x[0], 3) + pow(x[0], 2) + pow(x[0], -1); }},
    {"Pow", {{5}}, [](X x) { return pow(x[0], 0.5) + pow(x[0], 1.5); }, positive},
    {"AddN", {{2, 3}, {2, 3}}, [](X x) { return add_n({x[0], x[1], x[0]}); }},
    {"SelectV2", {{3, 2}, {2}}, [](X x) { return where(x[0] > 0, x[0] * x[1], x[1]); }},
    {"SelectV2", {{40}}, [](X x) { return dropout(x[0], 0.25); }},
    {"Select", {{3, 2}, {3, 2}}, [](X x) { return op_named("Select", {{true, false, true}, x[0], x[1]}); }},
    {"ClipByValue", {{9}, {}}, [](X x) { return op_named("ClipByValue", {x[0], x[1] - 1, x[1] + 1}); }},
    {"Cast", {{3}}, [](X x) { return op_named("Cast", x, {{"DstT", DType::float64}}); }},
    {"Checked", {{3}}, [](X x) { return detail::checked(x[0], x[0] < 9, "too large"); }},
    {"CheckedShape", {{3}}, [](X x) { return op_named("CheckedShape", {x[0], {3}}); }},
};

const AddSamples functions = {
    unary("Exp"),
    unary("Expm1"),
    unary("Log", positive),
    unary("Log1p", within_one),
    unary("Sqrt", positive),
    unary("Rsqrt", positive),
    unary("Reciprocal", positive),
    unary("Inv", positive),
    unary("Tanh"),
    unary("Sigmoid"),
    unary("Sin", {-9, 9}),
    unary("Cos", {-9, 9}),
    unary("Tan", within_one),
    unary("Asin", within_one),
    unary("Acos", within_one),
    unary("Atan"),
    unary("Sinh"),
    unary("Cosh"),
    unary("Asinh"),
    unary("Acosh", {1.2, 3}),
    unary("Atanh", within_one),
    paired("SqrtGrad", positive),
    paired("RsqrtGrad", positive),
    paired("ReciprocalGrad"),
    paired("TanhGrad"),
    paired("SigmoidGrad"),
};

/// For an op of two shapes and a probability.
GradientSample of_beta(const char* op, Domain shapes, const Attrs& attrs = {}) {
  const auto function = [=](X x) { return op_named(op, {x[0], x[1], 0.9 * x[2] / shapes.second}, attrs); };
  return {op, {{2, 1}, {3}, {2, 3}}, function, shapes};
}

const AddSamples special_functions = {
    unary("Log2", positive),
    unary("Log10", positive),
    unary("Cbrt", {-3, -0.5}),
    binary("Hypot"),
    binary("LogAddExp"),
    unary("Erf"),
    unary("Erfc"),
    unary("Gaussian"),
    unary("Erfinv", within_one),
    unary("Ndtr"),
    unary("NormalDensity"),
    unary("LogNdtr", {-20, 4}),
    unary("LogNdtrSlope", {-20, 4}),
    unary("Ndtri", {0.05, 0.95}),
    {"NdtriSlope", {{17}}, [](X x) { return op_named("NdtriSlope", {x[0], ndtri(x[0])}); }, {0.1, 0.9}},
    unary("BesselI0e", {-5, 6}),
    unary("BesselI1e", {-5, 6}),
    unary("BesselI0eSlope", {-40, 9}),
    unary("BesselI1eSlope", {-40, 9}),
    unary("Lgamma", positive),
    unary("Digamma", positive),
    unary("Digamma", {-1.8, -1.2}),
    unary("Trigamma", positive),
    {"Polygamma", {{5}}, [](X x) { return polygamma(2, x[0]); }, {1, 3}},
    binary("Lbeta", {0.5, 20}),
    {"PolygammaDifference", {{5}, {5}}, [](X x) { return op_named("PolygammaDifference", {1, x[0], x[1]}); }, {1, 3}},
    binary("Igamma", {0.5, 5}),
    binary("Igamma", {110, 130}),
    binary("Igammac", {0.5, 5}),
    binary("GammaDensity", {0.5, 5}),
    binary("IgammaGradA", {0.5, 5}),
    {"IgammaDerivative", {{5}, {5}}, [](X x) { return op_named("IgammaDerivative", x, {{"order", 2.0}}); }, {0.5, 5}},
    binary("RandomGammaGrad", {0.5, 5}),
    of_beta("Betainc", {0.5, 4}),
    of_beta("BetaDensity", {0.5, 4}),
    of_beta("BetaincDerivative", {0.5, 4}, {{"order", 101.0}}),
};

const AddSamples activations = {
    unary("Relu"),
    paired("ReluGrad"),
    unary("Relu6", {-3, 9}),
    paired("Relu6Grad", {-3, 9}),
    unary("LeakyRelu"),
    paired("LeakyReluGrad"),
    unary("Elu"),
    paired("EluGrad"),
    unary("Selu"),
    paired("SeluGrad"),
    unary("Softplus"),
    paired("SoftplusGrad"),
    unary("Softsign"),
    paired("SoftsignGrad"),
    unary("Gelu"),
    paired("GeluGrad"),
    unary("GeluErf"),
    paired("GeluErfGrad"),
    unary("Silu"),
    paired("SiluGrad"),
    unary("Mish"),
    paired("MishGrad"),
};

const AddSamples losses = {
    {"Softplus", {{9}, {9}}, [](X x) { return sigmoid_cross_entropy(x[0], x[1]); }},
    {"Maximum", {{9}, {9}}, [](X x) { return huber_loss(x[0], x[1], 0.7); }},
    {"Abs", {{9}, {9}}, [](X x) { return mean_absolute_error(x[0], x[1]) + mean_squared_error(x[0], x[1]); }},
};

GradientSample cumulative(const char* op, bool exclusive, bool reverse) {
  return {
      op, {{2, 4, 2}}, [=](X x) { return op_named(op, {x[0], 1}, {{"exclusive", exclusive}, {"reverse", reverse}}); }};
}

const AddSamples reductions = {
    {"Max", {{2, 3, 4}}, [](X x) { return reduce_max(x[0], {.axes = {0, 2}}); }},
    {"Min", {{2, 3}}, [](X x) { return reduce_min(x[0], {.axes = {1}, .keep_dims = true}); }},
    {"Prod", {{2, 3, 2}}, [](X x) { return reduce_prod(x[0], {.axes = {0, -1}}); }},
    {"Exp", {{3, 4}}, [](X x) { return reduce_logsumexp(x[0], {.axes = {1}}); }},
    {"Sqrt", {{3, 4}}, [](X x) { return norm(x[0], {.axes = {0}}); }},
    {"Pow", {{3, 4}}, [](X x) { return norm(x[0], {.order = 3}); }},
    cumulative("Cumsum", false, false),
    cumulative("Cumsum", true, true),
    cumulative("Cumprod", false, false),
    cumulative("Cumprod", false, true),
    cumulative("Cumprod", true, false),
    cumulative("Cumprod", true, true),
    {"LinearRecurrence", {{5, 2}, {5, 2}}, [](X x) { return detail::linear_recurrence(x[0], x[1], 0, true); }},
    {"TopKV2", {{2, 2, 5}}, [](X x) { return top_k(x[0], 3).values; }},
};

// A random op gets a constant key, so that every run draws the same.
Input fixed_key() { return Tensor::scalar<std::int64_t>(5); }

const AddSamples orders = {
    {"Sort", {{2, 5}}, [](X x) { return sort(x[0]); }},
    {"Sort", {{4, 2, 3}}, [](X x) { return sort(x[0], 0); }},
    {"ScatterInLines", {{2, 5}, {2, 5}}, [](X x) { return gradients(sort(x[0]), {x[0]}, {.seed = x[1]})[0].dense(); }},
    {"GatherV2", {{2, 3}, {4}, {4}}, [](X x) { return interp(x[0], sort(x[1]), x[2]); }},
    {"RandomShuffle", {{5, 2}}, [](X x) { return op_named("RandomShuffle", {x[0], fixed_key()}); }},
    // Finite differences fail on a rejection sampler, so this checks that the rule holds a draw's quantile fixed.
    {"RandomGamma",
     {{2, 3}},
     [](X x) {
       const Output quantile = igamma(x[0], op_named("RandomGamma", {std::vector{2}, x[0], fixed_key()}));
       return quantile - stop_gradient(quantile) + x[0];
     },
     {0.6, 5}},
};

}  // namespace
}  // namespace symgrad::test
