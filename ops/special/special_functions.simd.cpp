// The special functions that are vectorised, and the derivatives that other ops would give less accurately.
#include "../../autodiff/loops/map_functions.hpp"
#include "../elementwise/map_structs.hpp"
#include "vector_bessel.hpp"
#include "vector_erf.hpp"
#include "vector_gamma.hpp"

namespace symgrad::detail {
namespace {

SYMGRAD_MAP(Erf, Unary<Floats>) {
  static constexpr double cost = 0.6;
  static auto apply(auto x) { return simd::erf(x); }
};

SYMGRAD_MAP(Erfc, Unary<Floats>) {
  static constexpr double cost = 0.5;
  static auto apply(auto x) { return simd::erfc(x); }
};

// e^-x².
SYMGRAD_MAP(Gaussian, Unary<Floats>) {
  static constexpr double cost = 0.2;
  static auto apply(auto x) { return simd::gaussian(x, 1); }
};

SYMGRAD_MAP(Erfinv, Unary<Floats>) {
  static constexpr double cost = 0.9;
  static auto apply(auto x) { return simd::erfinv(x); }
};

SYMGRAD_MAP(Ndtr, Unary<Floats>) {
  static constexpr double cost = 0.5;
  static auto apply(auto x) { return simd::ndtr(x); }
};

SYMGRAD_MAP(NormalDensity, Unary<Floats>) {
  static constexpr double cost = 0.2;
  static auto apply(auto x) { return simd::normal_density(x); }
};

SYMGRAD_MAP(LogNdtr, Unary<Floats>) {
  static constexpr double cost = 0.9;
  static auto apply(auto x) { return simd::log_ndtr(x); }
};

SYMGRAD_MAP(LogNdtrSlope, Unary<Floats>) {
  static constexpr double cost = 0.5;
  static auto apply(auto x) { return simd::log_ndtr_slope(x); }
};

SYMGRAD_MAP(Ndtri, Unary<Floats>) {
  static constexpr double cost = 0.9;
  static auto apply(auto x) { return simd::ndtri(x); }
};

// The derivative of ndtri. `quantile` must be ndtri(p). p is passed only for accuracy, so the gradient goes to
// `quantile` alone.
SYMGRAD_MAP(NdtriSlope, Binary<Floats>) {
  static constexpr auto arguments = "p: T, quantile: T -> slope: T";
  static constexpr double cost = 0.4;
  static auto apply(auto p, auto quantile) { return simd::ndtri_slope(p, quantile); }
};

SYMGRAD_MAP(Lgamma, Unary<Floats>) {
  static constexpr double cost = 0.7;
  static auto apply(auto x) { return simd::lgamma(x); }
};

SYMGRAD_MAP(Digamma, Unary<Floats>) {
  static constexpr double cost = 0.7;
  static auto apply(auto x) { return simd::digamma(x); }
};

SYMGRAD_MAP(Trigamma, Unary<Floats>) {
  static constexpr double cost = 0.3;
  static auto apply(auto x) { return simd::trigamma(x); }
};

SYMGRAD_MAP(BesselI0e, Unary<Floats>) {
  static constexpr double cost = 0.5;
  static auto apply(auto x) { return simd::bessel_i0e(x); }
};

SYMGRAD_MAP(BesselI1e, Unary<Floats>) {
  static constexpr double cost = 0.5;
  static auto apply(auto x) { return simd::bessel_i1e(x); }
};

SYMGRAD_MAP(BesselI0eSlope, Unary<Floats>) {
  static constexpr double cost = 0.5;
  static auto apply(auto x) { return simd::bessel_i0e_slope(x); }
};

SYMGRAD_MAP(BesselI1eSlope, Unary<Floats>) {
  static constexpr double cost = 0.5;
  static auto apply(auto x) { return simd::bessel_i1e_slope(x); }
};

}  // namespace

template <>
const SpecialOps& kernel_table<SpecialOps, simd::isa>() {
  static constexpr SpecialOps table = {SYMGRAD_MAPS_ABOVE(simd::VectorFunctions)};
  return table;
}

}  // namespace symgrad::detail
