#include "special_expansions.hpp"

#include <limits>
#include <numbers>

#include "../../autodiff/graph/node_data.hpp"
#include "../array/shape.hpp"
#include "../elementwise/activation_constants.hpp"
#include "../reduce/reduce.hpp"
#include "formulas.hpp"
#include "shape_orders.hpp"
#include "special.hpp"

namespace symgrad::detail {
namespace {

// Only an export runs these, so they are marked cold, and compiled for size.

using Operands = const Outputs&;
using Expansion = Output (*)(Operands in, const Node& node);

[[gnu::cold]] Output expand_ndtr(const Output& x) { return 0.5 * erfc(x * (-std::numbers::sqrt2 / 2)); }
[[gnu::cold]] Output expand_normal_density(const Output& x) { return normal_peak * exp(-0.5 * square(x)); }

[[gnu::cold]] Output expand_log_ndtr(Operands in, const Node& /*node*/) {
  const double start = -normal_tail_start(in[0].dtype());
  const Output low = minimum(in[0], start);
  const Output high = maximum(in[0], start);
  const Output far = std::log(normal_peak) - 0.5 * low * low - log(far_normal_gap(low) - low);
  const Output near = where(high > 0, log1p(-expand_ndtr(-abs(high))), log(expand_ndtr(high)));
  return where(in[0] < start, far, near);
}

[[gnu::cold]] Output expand_log_ndtr_slope(Operands in, const Node& /*node*/) {
  const double start = -normal_tail_start(in[0].dtype());
  const Output high = maximum(in[0], start);
  return where(in[0] < start, far_normal_gap(in[0]) - in[0], expand_normal_density(high) / expand_ndtr(high));
}

[[gnu::cold]] Output expand_logaddexp(Operands in, const Node& /*node*/) {
  const Output larger = where(in[0] >= in[1], in[0], in[1]);
  const Output smaller = where(in[0] >= in[1], in[1], in[0]);
  return larger + log1p(exp(where(logical_and(equal(larger, smaller), is_inf(larger)), 0, smaller - larger)));
}

[[gnu::cold]] Output expand_hypot(Operands in, const Node& /*node*/) {
  const Output size = stop_gradient(maximum(abs(in[0]), abs(in[1])));
  const Output scale = where(equal(size, 0), 1, size);
  const Output length = size * sqrt(where(equal(size, 0), 1, square(in[0] / scale) + square(in[1] / scale)));
  return where(logical_or(is_inf(in[0]), is_inf(in[1])), std::numeric_limits<double>::infinity(), length);
}

Output bessel_difference(const Output& size) { return bessel_i0e(size) - bessel_i1e(size); }

[[gnu::cold]] Output expand_i1e_slope(Operands in, const Node& /*node*/) {
  const Output size = abs(in[0]);
  return bessel_moment(2, size, bessel_difference) - bessel_moment(1, size, bessel_difference);
}

// For a large operand, Stirling's series gives the difference of two of the three terms.
[[gnu::cold]] Output expand_lbeta(Operands in, const Node& /*node*/) {
  const Output a = where(in[0] >= in[1], in[0], in[1]);
  const Output b = where(in[0] >= in[1], in[1], in[0]);
  const auto series = [](const Output& x) { return (1. / 12 - (1. / 360 - 1. / 1260 / square(x)) / square(x)) / x; };
  const Output is_large = logical_and(a > 100, b > 0);
  const Output large = where(is_large, a, 100 - minimum(b, 0));
  const Output rise = (large - 0.5) * log1p(b / large) + b * (log(large + b) - 1) + series(large + b) - series(large);
  return lgamma(b) - where(is_large, rise, lgamma(a + b) - lgamma(a));
}

numeric::Orders orders_of(const Node& node) {
  const std::optional<numeric::Orders> orders = orders_in(node.attr<double>("order"));
  if (!orders) throw_for_node(Handles::node(node), "its attr order is not that of a derivative that it can take");
  return *orders;
}

// The integral of `integrand` over distances from 0 to infinity, of which those around `scale` matter most. It is the
// trapezoid rule after a change of variable, along a new axis 0.
[[gnu::cold]] Output integral_outwards(const Output& scale,
                                       const std::function<Output(const Output& distance)>& integrand) {
  constexpr int count = 280;
  constexpr double step = 1. / 16;
  std::vector<double> distances;
  std::vector<double> weights;
  for (int i = 0; i < count; ++i) {
    const double t = i * step - 3.6;
    distances.push_back(std::exp(t - std::exp(-t)));
    weights.push_back(distances.back() * (1 + std::exp(-t)) * step);
  }
  std::vector<std::int64_t> shape(scale.shape().rank() + 1, 1);
  shape[0] = count;
  const auto column = [&](const std::vector<double>& values) {
    return scale.graph().constant(Tensor::from(values, shape));
  };
  return scale * reduce_sum(column(weights) * integrand(scale * column(distances)), {.axes = {0}});
}

// Integrates the derivative of the gamma density over the nearer tail, in the variable log(t).
[[gnu::cold]] Output expand_igamma_derivative(Operands in, const Node& node) {
  const int order = orders_of(node).a;
  if (order == 0) return igamma(in[0], in[1]);
  const Output is_end = logical_or(equal(in[1], 0), is_inf(in[1]));
  const Output& a = in[0];
  const Output x = where(is_end, 1, in[1]);
  const Output side = 2 * cast<double>(x < a + 1) - 1;
  const Output integral = integral_outwards(1 / (abs(a - x) + sqrt(x)), [&](const Output& distance) {
    const Output log_t = log(x) - side * distance;
    return exp(a * log_t - exp(log_t) - lgamma(a)) * gamma_density_factor(order, a, log_t);
  });
  return where(is_end, 0, side * integral);
}

// Integrates the derivative of the beta density over the nearer tail, in the variable log(t / (1 - t)).
[[gnu::cold]] Output expand_betainc_derivative(Operands in, const Node& node) {
  const numeric::Orders orders = orders_of(node);
  if (orders.coefficients() == 1) return betainc(in[0], in[1], in[2]);
  const Output is_end = logical_or(equal(in[2], 0), equal(in[2], 1));
  const Output& a = in[0];
  const Output& b = in[1];
  const Output x = where(is_end, 0.5, in[2]);
  const Output side = 2 * cast<double>(x * (a + b + 2) < a + 1) - 1;
  const Output scale = 1 / (abs(a - (a + b) * x) + sqrt((a + b) * x * (1 - x)));
  const Output integral = integral_outwards(scale, [&](const Output& distance) {
    const Output logit = log(x) - log1p(-x) - side * distance;
    const Output log_t = log_sigmoid(logit);
    const Output log_rest = log_sigmoid(-logit);
    return exp(a * log_t + b * log_rest - lbeta(a, b)) * beta_density_factor(orders, a, b, log_t, log_rest);
  });
  return where(is_end, 0, side * integral);
}

[[gnu::cold]] Output expand_gamma_density(Operands in, const Node& /*node*/) {
  return where(is_inf(in[1]), 0, exp(xlogy(in[0] - 1, in[1]) - in[1] - lgamma(in[0])));
}

[[gnu::cold]] Output expand_beta_density(Operands in, const Node& /*node*/) {
  return exp(xlogy(in[0] - 1, in[2]) + xlog1py(in[1] - 1, -in[2]) - lbeta(in[0], in[1]));
}

// A small step uses the Taylor series around its midpoint.
[[gnu::cold]] Output expand_polygamma_difference(Operands in, const Node& /*node*/) {
  const Output is_small = abs(in[2]) < in[1] / 500;
  const Output step = where(is_small, in[2], 0);
  const auto term = [&](int order) { return polygamma(in[0] + order, in[1] + step / 2); };
  const Output series = step * (term(1) + step * (step * (term(3) / 24 + step * (step * term(5)) / 1920)));
  return where(is_small, series, polygamma(in[0], in[1] + in[2]) - polygamma(in[0], in[1]));
}

// Evaluates a formula in float64, because its terms cancel.
template <Expansion Formula>
Output in_float64(Operands in, const Node& node) {
  Outputs wide;
  for (const Output& operand : in) wide.push_back(cast<double>(operand));
  return cast(Formula(wide, node), in[0].dtype());
}

constexpr std::pair<std::string_view, Expansion> special_expansions[] = {
    {"Log2", [](Operands in, const Node&) { return log(in[0]) / std::numbers::ln2; }},
    {"Log10", [](Operands in, const Node&) { return log(in[0]) / std::numbers::ln10; }},
    {"Cbrt", [](Operands in, const Node&) { return sign(in[0]) * pow(abs(in[0]), 1. / 3); }},
    {"Hypot", expand_hypot},
    {"LogAddExp", expand_logaddexp},
    {"Gaussian", [](Operands in, const Node&) { return exp(-square(in[0])); }},
    {"Ndtr", [](Operands in, const Node&) { return expand_ndtr(in[0]); }},
    {"NormalDensity", [](Operands in, const Node&) { return expand_normal_density(in[0]); }},
    {"LogNdtr", expand_log_ndtr},
    {"LogNdtrSlope", expand_log_ndtr_slope},
    {"NdtriSlope", [](Operands in, const Node&) { return 1 / expand_normal_density(in[1]); }},
    {"Trigamma", [](Operands in, const Node&) { return polygamma(1, in[0]); }},
    {"BesselI0eSlope",
     [](Operands in, const Node&) { return -sign(in[0]) * bessel_moment(1, abs(in[0]), bessel_difference); }},
    {"BesselI1eSlope", expand_i1e_slope},
    {"Lbeta", in_float64<expand_lbeta>},
    {"PolygammaDifference", in_float64<expand_polygamma_difference>},
    {"GammaDensity", in_float64<expand_gamma_density>},
    {"BetaDensity", in_float64<expand_beta_density>},
    {"IgammaDerivative", in_float64<expand_igamma_derivative>},
    {"BetaincDerivative", in_float64<expand_betainc_derivative>}};

}  // namespace

std::function<Outputs(const Node&)> special_expansion_for(std::string_view name) {
  for (const auto& [op, expansion] : special_expansions) {
    if (op == name) return [build = expansion](const Node& node) { return Outputs{build(node.inputs(), node)}; };
  }
  return {};
}

}  // namespace symgrad::detail
