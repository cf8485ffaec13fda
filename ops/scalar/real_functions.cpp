// <cmath> for Reals.
#include <cmath>

#include "../elementwise/map_ops.hpp"
#include "../special/gamma.hpp"
#include "real.hpp"
#include "tracing.hpp"

namespace symgrad {
namespace {

using detail::apply_shared;
using detail::entered;
using detail::RealOperand;
using detail::Term;
using detail::Terms;

// An even function drops its operand's pending sign, and an odd one passes it on, so the sign needs no node.
enum class Parity { none, even, odd };

Real function_of(const char* op, double (*fold)(double), const RealOperand& x, Parity parity = Parity::none) {
  if (x.term.is_constant()) return fold(x.term.number());
  detail::enter_line(x.location);
  const bool drops_sign = parity != Parity::none && x.term.kind() != Term::Kind::plain;
  const Real result = Terms::real(apply_shared(detail::map_op(op), {drops_sign ? x.term.negated() : x.term}));
  return drops_sign && parity == Parity::odd ? -result : result;
}

Real function_of(const char* op, double (*fold)(double, double), const RealOperand& x, const RealOperand& y) {
  if (x.term.is_constant() && y.term.is_constant()) return fold(x.term.number(), y.term.number());
  detail::enter_line(x.location);
  return Terms::real(apply_shared(detail::map_op(op), {x.term, y.term}));
}

Condition test_of(const char* op, bool (*fold)(double), const RealOperand& x) {
  if (x.term.is_constant()) return fold(x.term.number());
  detail::enter_line(x.location);
  return Terms::condition(apply_shared(detail::map_op(op), {Term(x.term.value())}), x.location);
}

}  // namespace

Real Real::larger(const Real& x, const Real& y, Location location) {
  const auto fold = [](double a, double b) { return a < b || std::isnan(b) ? b : a; };
  return function_of("Maximum", fold, Operand(x, location.file, location.line), y);
}

Real Real::smaller(const Real& x, const Real& y, Location location) {
  const auto fold = [](double a, double b) { return b < a || std::isnan(b) ? b : a; };
  return function_of("Minimum", fold, Operand(x, location.file, location.line), y);
}

Real abs(RealOperand x) { return function_of("Abs", std::fabs, x, Parity::even); }
Real floor(RealOperand x) { return function_of("Floor", std::floor, x); }
Real ceil(RealOperand x) { return function_of("Ceil", std::ceil, x); }
Real rint(RealOperand x) { return function_of("Round", std::rint, x, Parity::odd); }
Real sqrt(RealOperand x) { return function_of("Sqrt", std::sqrt, x); }
Real cbrt(RealOperand x) { return function_of("Cbrt", std::cbrt, x, Parity::odd); }
Real exp(RealOperand x) { return function_of("Exp", std::exp, x); }
Real expm1(RealOperand x) { return function_of("Expm1", std::expm1, x); }
Real log(RealOperand x) { return function_of("Log", std::log, x); }
Real log2(RealOperand x) { return function_of("Log2", std::log2, x); }
Real log10(RealOperand x) { return function_of("Log10", std::log10, x); }
Real log1p(RealOperand x) { return function_of("Log1p", std::log1p, x); }
Real sin(RealOperand x) { return function_of("Sin", std::sin, x, Parity::odd); }
Real cos(RealOperand x) { return function_of("Cos", std::cos, x, Parity::even); }
Real tan(RealOperand x) { return function_of("Tan", std::tan, x, Parity::odd); }
Real asin(RealOperand x) { return function_of("Asin", std::asin, x, Parity::odd); }
Real acos(RealOperand x) { return function_of("Acos", std::acos, x); }
Real atan(RealOperand x) { return function_of("Atan", std::atan, x, Parity::odd); }
Real sinh(RealOperand x) { return function_of("Sinh", std::sinh, x, Parity::odd); }
Real cosh(RealOperand x) { return function_of("Cosh", std::cosh, x, Parity::even); }
Real tanh(RealOperand x) { return function_of("Tanh", std::tanh, x, Parity::odd); }
Real asinh(RealOperand x) { return function_of("Asinh", std::asinh, x, Parity::odd); }
Real acosh(RealOperand x) { return function_of("Acosh", std::acosh, x); }
Real atanh(RealOperand x) { return function_of("Atanh", std::atanh, x, Parity::odd); }
Real erf(RealOperand x) { return function_of("Erf", std::erf, x, Parity::odd); }
Real erfc(RealOperand x) { return function_of("Erfc", std::erfc, x); }
Real lgamma(RealOperand x) { return function_of("Lgamma", detail::numeric::log_gamma, x); }
Real atan2(RealOperand y, RealOperand x) { return function_of("Atan2", std::atan2, y, x); }
Real hypot(RealOperand x, RealOperand y) { return function_of("Hypot", std::hypot, x, y); }
Real fmod(RealOperand x, RealOperand y) { return function_of("TruncateMod", std::fmod, x, y); }

Condition isnan(RealOperand x) { return test_of("IsNan", std::isnan, x); }
Condition isinf(RealOperand x) { return test_of("IsInf", std::isinf, x); }
Condition isfinite(RealOperand x) { return test_of("IsFinite", std::isfinite, x); }

Real fabs(RealOperand x) { return abs(entered(x)); }
Real nearbyint(RealOperand x) { return rint(entered(x)); }
Real exp2(RealOperand x) { return pow(2, entered(x)); }
Real fdim(RealOperand x, RealOperand y) { return where(entered(x) <= entered(y), 0, entered(x) - entered(y)); }
Real fma(RealOperand x, RealOperand y, RealOperand z) { return entered(x) * entered(y) + entered(z); }
Real hypot(RealOperand x, RealOperand y, RealOperand z) { return hypot(hypot(entered(x), entered(y)), entered(z)); }

// It multiplies by two factors, since 2^exponent alone might overflow where the result does not.
Real ldexp(RealOperand x, int exponent) {
  return entered(x) * std::ldexp(1.0, exponent / 2) * std::ldexp(1.0, exponent - exponent / 2);
}

Real pow(RealOperand x, RealOperand y) {
  if (x.term.is(1) || y.term.is(0)) return 1;
  if (y.term.is(1)) return entered(x);
  if (y.term.is(2)) return entered(x) * entered(x);
  if (y.term.is(-1)) return 1 / entered(x);
  return function_of("Pow", std::pow, x, y);
}

// The reciprocal tells the two zeros apart. A difference of equal numbers is +0 in either order.
Condition signbit(RealOperand x) {
  if (x.term.is_constant()) return std::signbit(x.term.number());
  const Real value = entered(x);
  if (x.term.kind() == detail::Term::Kind::reversed) return value < 0;
  return Terms::condition(Terms::of(value < 0 || 1 / value < 0), x.location);
}

Real copysign(RealOperand size, RealOperand sign) {
  const Real magnitude = abs(entered(size));
  return where(signbit(entered(sign)), -magnitude, magnitude);
}

Real fmax(RealOperand x, RealOperand y) {
  const Real a = entered(x);
  const Real b = entered(y);
  return where(a < b || isnan(a), b, a);
}

Real fmin(RealOperand x, RealOperand y) {
  const Real a = entered(x);
  const Real b = entered(y);
  return where(b < a || isnan(a), b, a);
}

Real trunc(RealOperand x) {
  const Real value = entered(x);
  return where(value < 0, ceil(value), floor(value));
}

// Halves go away from zero. Adding exactly 0.5 would wrongly round the largest double below 0.5 up to 1.
Real round(RealOperand x) {
  const Real value = entered(x);
  const double almost_half = std::nextafter(0.5, 0.0);
  return where(value < 0, ceil(value - almost_half), floor(value + almost_half));
}

}  // namespace symgrad
