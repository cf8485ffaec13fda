// The special functions that take one element at a time. They work in float64, whatever the dtype.
#include <limits>

#include "../elementwise/scalar_functions.hpp"
#include "gamma.hpp"
#include "incomplete_beta.hpp"
#include "incomplete_gamma.hpp"
#include "shape_orders.hpp"

namespace symgrad::detail {
namespace {

numeric::Precision precision_of(auto x) {
  return sizeof(x) == 4 ? numeric::Precision::float32 : numeric::Precision::float64;
}

struct OfGammaPoint : Binary<Floats> {
  static constexpr auto arguments = "a: T, x: T -> z: T";
  static constexpr double cost = 100;
};

struct OfBetaPoint : Ternary<Floats> {
  static constexpr auto arguments = "a: T, b: T, x: T -> z: T";
  static constexpr double cost = 250;
};

SYMGRAD_MAP(Polygamma, OfGammaPoint) {
  static auto apply(auto order, auto x) { return numeric::polygamma(order, x); }
};

SYMGRAD_MAP(PolygammaDifference, Ternary<Floats>) {
  static constexpr auto arguments = "order: T, x: T, step: T -> z: T";
  static constexpr double cost = 60;
  static auto apply(auto order, auto x, auto step) { return numeric::polygamma_difference(order, x, step); }
};

SYMGRAD_MAP(Lbeta, Binary<Floats>) {
  static constexpr double cost = 100;
  static auto apply(auto a, auto b) { return numeric::log_beta(a, b); }
};

SYMGRAD_MAP(Igamma, OfGammaPoint) {
  static auto apply(auto a, auto x) { return numeric::igamma(a, x, precision_of(x)); }
};

SYMGRAD_MAP(Igammac, OfGammaPoint) {
  static auto apply(auto a, auto x) { return numeric::igammac(a, x, precision_of(x)); }
};

SYMGRAD_MAP(GammaDensity, OfGammaPoint) {
  static auto apply(auto a, auto x) { return numeric::gamma_density(a, x); }
};

SYMGRAD_MAP(IgammaGradA, OfGammaPoint) {
  static auto apply(auto a, auto x) { return numeric::igamma_derivative(1, a, x); }
};

SYMGRAD_MAP(IgammaDerivative, OfGammaPoint) {
  static constexpr auto attr = "order";
  static constexpr double cost = 2000;
  static double apply(double a, double x, double order) {
    const std::optional<numeric::Orders> orders = orders_in(order);
    return orders && orders->b == 0 ? numeric::igamma_derivative(orders->a, a, x)
                                    : std::numeric_limits<double>::quiet_NaN();
  }
};

SYMGRAD_MAP(RandomGammaGrad, OfGammaPoint) {
  static constexpr auto arguments = "alpha: T, sample: T -> output: T";
  static auto apply(auto alpha, auto sample) { return numeric::gamma_sample_slope(alpha, sample); }
};

SYMGRAD_MAP(Betainc, OfBetaPoint) {
  static auto apply(auto a, auto b, auto x) { return numeric::betainc(a, b, x); }
};

SYMGRAD_MAP(BetaDensity, OfBetaPoint) {
  static auto apply(auto a, auto b, auto x) { return numeric::beta_density(a, b, x); }
};

SYMGRAD_MAP(BetaincDerivative, OfBetaPoint) {
  static constexpr auto attr = "order";
  static constexpr double cost = 500;
  static double apply(double a, double b, double x, double order) {
    const std::optional<numeric::Orders> orders = orders_in(order);
    return orders ? numeric::betainc_derivative(*orders, a, b, x) : std::numeric_limits<double>::quiet_NaN();
  }
};

}  // namespace

std::span<const MapOp> scalar_special_ops() { return SYMGRAD_MAPS_ABOVE(ScalarFunctions); }

}  // namespace symgrad::detail
