// The rules of the special functions. A derivative whose usual formula would cancel in a tail has an op of its own.
#include <array>
#include <numbers>

#include "../../autodiff/graph/node_data.hpp"
#include "../../ops/special/formulas.hpp"
#include "../../ops/special/shape_orders.hpp"
#include "../../ops/special/special.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

/// The operands and the result of the node being differentiated: y = f(x), f(a, x) or f(a, b, x). `op` applies another
/// op to the same operands.
struct Point {
  const GradientContext& c;

  Output a() const { return c.input(0); }
  Output b() const { return c.input(1); }
  Output x() const { return c.input(c.inputs() - 1); }
  Output y() const { return c.output(0); }
  Output op(std::string_view name) const { return apply_map(name, c.node().inputs()); }
};

using At = const Point&;

/// The derivative of an op with respect to each operand; null for one that gets no gradient.
struct Partials {
  const char* op;
  std::array<Output (*)(At p), 3> by_operand;
};

// The derivative of logaddexp by `own`: sigmoid(own - other), where two equal infinities differ by 0.
Output share_of(const Output& own, const Output& other) {
  return sigmoid(where(logical_and(equal(own, other), is_inf(own)), 0, own - other));
}

// h = density / ndtr   =>   h' = -h (x + h).
Output log_ndtr_curvature(At p) {
  const Output is_far = p.x() < -normal_tail_start(p.x().dtype());
  const Output gap = where(is_far, far_normal_gap(p.x()), p.x() + p.y());
  // The gap is about 1 / h, so at the end of the range it underflows.
  return where(logical_and(is_far, equal(gap, 0)), -1, -multiply_no_nan(gap, p.y()));
}

Output moment_at(int n, At p) {
  return bessel_moment(n, abs(p.x()), [](const Output& size) { return -apply_map("BesselI0eSlope", {size}); });
}

// The derivatives of the logarithms of the densities with respect to x.
Output gamma_score(At p) { return where(p.x() < 1, xdivy(p.a() - 1, p.x()) - 1, (p.a() - 1 - p.x()) / p.x()); }
Output beta_score(At p) { return xdivy(p.a() - 1, p.x()) - xdivy(p.b() - 1, 1 - p.x()); }

Output gamma_factor(int order, At p) { return gamma_density_factor(order, p.a(), log(p.x())); }

Output beta_factor(numeric::Orders orders, At p) {
  return beta_density_factor(orders, p.a(), p.b(), log(p.x()), log1p(-p.x()));
}

Output gamma_density_derivative(int order, At p) {
  const Output density = p.op("GammaDensity");
  return order == 0 ? density : multiply_no_nan(gamma_factor(order, p), density);
}

Output beta_density_derivative(numeric::Orders orders, At p) {
  const Output density = p.op("BetaDensity");
  return orders.coefficients() == 1 ? density : multiply_no_nan(beta_factor(orders, p), density);
}

// The node's orders of differentiation by a and b, raised by `more_a` and `more_b`.
numeric::Orders orders_after(At p, int more_a, int more_b) {
  const std::optional<numeric::Orders> own = orders_in(p.c.node().attr<double>("order"));
  const numeric::Orders orders = own ? numeric::Orders{own->a + more_a, own->b + more_b} : numeric::Orders();
  if (own && orders.coefficients() <= numeric::most_coefficients) return orders;
  throw_for_node(Handles::node(p.c.node()),
                 fmt::format("derivatives of orders i and j with respect to its shapes need (i + 1) (j + 1) <= {}",
                             numeric::most_coefficients));
}

Output shape_derivative(std::string_view op, numeric::Orders orders, At p) {
  return apply_map(op, p.c.node().inputs(), {{"order", order_attr(orders)}});
}

Output igamma_curvature(At p) { return shape_derivative("IgammaDerivative", {2, 0}, p); }

constexpr double erf_slope_at_zero = 2 * std::numbers::inv_sqrtpi;

constexpr Partials partials[] = {
    {"Log2", {[](At p) { return std::numbers::log2e / p.x(); }}},
    {"Log10", {[](At p) { return std::numbers::log10e / p.x(); }}},
    {"Cbrt", {[](At p) { return (1. / 3) / square(p.y()); }}},
    {"Hypot", {[](At p) { return xdivy(p.a(), p.y()); }, [](At p) { return xdivy(p.b(), p.y()); }}},
    {"LogAddExp", {[](At p) { return share_of(p.a(), p.b()); }, [](At p) { return share_of(p.b(), p.a()); }}},

    {"Erf", {[](At p) { return erf_slope_at_zero * p.op("Gaussian"); }}},
    {"Erfc", {[](At p) { return -erf_slope_at_zero * p.op("Gaussian"); }}},
    {"Gaussian", {[](At p) { return -2 * multiply_no_nan(p.x(), p.y()); }}},
    {"Erfinv", {[](At p) { return (1 / erf_slope_at_zero) / apply_map("Gaussian", {p.y()}); }}},
    {"Ndtr", {[](At p) { return p.op("NormalDensity"); }}},
    {"NormalDensity", {[](At p) { return -multiply_no_nan(p.x(), p.y()); }}},
    {"LogNdtr", {[](At p) { return p.op("LogNdtrSlope"); }}},
    {"LogNdtrSlope", {log_ndtr_curvature}},
    {"Ndtri", {[](At p) { return apply_map("NdtriSlope", {p.x(), p.y()}); }}},
    {"NdtriSlope", {nullptr, [](At p) { return p.x() * p.y(); }}},

    {"BesselI0e", {[](At p) { return p.op("BesselI0eSlope"); }}},
    {"BesselI1e", {[](At p) { return p.op("BesselI1eSlope"); }}},
    {"BesselI0eSlope", {[](At p) { return moment_at(2, p); }}},
    {"BesselI1eSlope", {[](At p) { return sign(p.x()) * (moment_at(2, p) - moment_at(3, p)); }}},

    {"Lgamma", {[](At p) { return digamma(p.x()); }}},
    {"Digamma", {[](At p) { return p.op("Trigamma"); }}},
    {"Trigamma", {[](At p) { return polygamma(2, p.x()); }}},
    {"Polygamma", {nullptr, [](At p) { return polygamma(p.a() + 1, p.x()); }}},
    {"Lbeta",
     {[](At p) { return -polygamma_rise(0, p.a(), p.b()); }, [](At p) { return -polygamma_rise(0, p.b(), p.a()); }}},
    {"PolygammaDifference",
     {nullptr, [](At p) { return polygamma_rise(p.a() + 1, p.b(), p.x()); },
      [](At p) { return polygamma(p.a() + 1, p.b() + p.x()); }}},

    {"Igamma", {[](At p) { return p.op("IgammaGradA"); }, [](At p) { return p.op("GammaDensity"); }}},
    {"Igammac", {[](At p) { return -p.op("IgammaGradA"); }, [](At p) { return -p.op("GammaDensity"); }}},
    {"GammaDensity",
     {[](At p) { return multiply_no_nan(gamma_factor(1, p), p.y()); },
      [](At p) { return multiply_no_nan(gamma_score(p), p.y()); }}},
    {"IgammaGradA", {igamma_curvature, [](At p) { return gamma_density_derivative(1, p); }}},
    {"IgammaDerivative",
     {[](At p) { return shape_derivative("IgammaDerivative", orders_after(p, 1, 0), p); },
      [](At p) { return gamma_density_derivative(orders_after(p, 0, 0).a, p); }}},
    // RandomGammaGrad is -IgammaGradA / GammaDensity.
    {"RandomGammaGrad",
     {[](At p) {
        return -xdivy(igamma_curvature(p), p.op("GammaDensity")) - multiply_no_nan(gamma_factor(1, p), p.y());
      },
      [](At p) { return -gamma_factor(1, p) - multiply_no_nan(gamma_score(p), p.y()); }}},

    {"Betainc",
     {[](At p) { return shape_derivative("BetaincDerivative", {1, 0}, p); },
      [](At p) { return shape_derivative("BetaincDerivative", {0, 1}, p); }, [](At p) { return p.op("BetaDensity"); }}},
    {"BetaDensity",
     {[](At p) { return multiply_no_nan(beta_factor({1, 0}, p), p.y()); },
      [](At p) { return multiply_no_nan(beta_factor({0, 1}, p), p.y()); },
      [](At p) { return multiply_no_nan(beta_score(p), p.y()); }}},
    {"BetaincDerivative",
     {[](At p) { return shape_derivative("BetaincDerivative", orders_after(p, 1, 0), p); },
      [](At p) { return shape_derivative("BetaincDerivative", orders_after(p, 0, 1), p); },
      [](At p) { return beta_density_derivative(orders_after(p, 0, 0), p); }}}};

}  // namespace

void add_special_gradients(GradientRegistry& registry) {
  for (const Partials& row : partials) {
    registry.add(row.op, [&row](GradientContext& c) {
      for (int i = 0; i < c.inputs(); ++i) {
        if (c.needs(i) && row.by_operand[i] != nullptr) c.set(i, multiply_no_nan(row.by_operand[i]({c}), c.grad(0)));
      }
    });
  }
}

}  // namespace symgrad::detail
