// A scalar type that turns templates written for double into graphs. <symgrad/eigen.hpp> makes it one of Eigen's.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "../../autodiff/graph/input.hpp"
#include "../../autodiff/tensor/format.hpp"
#include "term.hpp"

namespace symgrad {

/// A comparison of Reals, for `where`.
class Condition {
 public:
  /// Makes the constant false.
  Condition() = default;
  /// Makes a constant.
  template <std::same_as<bool> Bool>
  Condition(Bool truth) : term_(truth ? 1 : 0) {}

  /// Returns the truth of a constant. Any other is known only in a run, so to branch on it is an InvalidArgument.
  explicit operator bool() const;
  /// Returns the condition as a bool scalar of `graph`, such as `cond` and `while_loop` take.
  Output output(const Graph& graph, Location = Location::here()) const;

  ///@{
  /// Combines or negates conditions. Both operands are always evaluated.
  friend Condition operator&&(const Condition& a, const Condition& b);
  friend Condition operator&&(const Condition& a, bool b) { return a && Condition(b); }
  friend Condition operator&&(bool a, const Condition& b) { return b && a; }
  friend Condition operator||(const Condition& a, const Condition& b);
  friend Condition operator||(const Condition& a, bool b) { return a || Condition(b); }
  friend Condition operator||(bool a, const Condition& b) { return b || a; }
  friend Condition operator!(const Condition& a);
  ///@}

  /// Selects `condition ? if_true : if_false`. Both are computed, but the one not taken cannot spoil a gradient.
  friend Real where(const Condition& condition, detail::RealOperand if_true, detail::RealOperand if_false);

 private:
  friend struct detail::Terms;
  detail::Term term_;
  Location location_;  // The line of the comparison, which may be in a library.
};

/// A float64 scalar for templates that were written for double. It is a constant until it meets a value of a graph,
/// which it then keeps alive.
///
/// Constants are folded, and so are 0 and 1: `0 * x` is 0 even if `x` is inf or NaN, and a zero may have the other
/// sign. Equal expressions give one node. Call its functions without a namespace, as in `using std::exp; exp(x)`.
class Real {
  using Operand = detail::RealOperand;
  using Compared = detail::ComparedOperand;

 public:
  /// Makes a constant.
  constexpr Real(double value = 0) : term_(value) {}
  /// Makes 1 where `condition` holds and 0 elsewhere, as in `x * (x > 0)`.
  template <std::same_as<Condition> Truth>
  Real(const Truth& condition) : Real(indicator(condition)) {}
  /// Wraps a float64 scalar of a graph.
  explicit Real(const Output& scalar, Location = Location::here());

  /// Returns the Real as a scalar of `graph`. It is an error if it belongs to another.
  Output output(const Graph& graph, Location = Location::here()) const;
  /// Returns the value of a constant. Any other is known only in a run, so to convert it is an InvalidArgument.
  template <Number T>
  explicit operator T() const {
    return static_cast<T>(number());
  }

  ///@{
  /// Arithmetic. Either operand may be a C++ number.
  friend constexpr Real operator+(Operand x, Operand y) {
    if (x.term.is_constant() && y.term.is_constant()) return x.term.number() + y.term.number();
    return of(detail::add_terms(x.term, y.term, y.location));
  }
  friend constexpr Real operator-(Operand x, Operand y) {
    if (x.term.is_constant() && y.term.is_constant()) return x.term.number() - y.term.number();
    return of(detail::add_terms(x.term, y.term.negated(), y.location));
  }
  friend constexpr Real operator*(Operand x, Operand y) {
    if (x.term.is_constant() && y.term.is_constant()) return x.term.number() * y.term.number();
    return of(detail::multiply_terms(x.term, y.term, y.location));
  }
  friend constexpr Real operator/(Operand x, Operand y) {
    if (x.term.is_constant() && y.term.is_constant()) return x.term.number() / y.term.number();
    return of(detail::divide_terms(x.term, y.term, y.location));
  }
  constexpr Real operator+() const { return *this; }
  constexpr Real operator-() const { return of(term_.negated()); }
  constexpr Real& operator+=(const Operand& y) { return *this = *this + y; }
  constexpr Real& operator-=(const Operand& y) { return *this = *this - y; }
  constexpr Real& operator*=(const Operand& y) { return *this = *this * y; }
  constexpr Real& operator/=(const Operand& y) { return *this = *this / y; }
  ///@}
  ///@{
  /// Adds or subtracts 1.
  Real& operator++() { return *this += Operand(1, nullptr); }
  Real& operator--() { return *this -= Operand(1, nullptr); }
  Real operator++(int) { return std::exchange(*this, *this + Operand(1, nullptr)); }
  Real operator--(int) { return std::exchange(*this, *this - Operand(1, nullptr)); }
  ///@}

  ///@{
  /// Compares two Reals, or one and a number. A comparison with NaN is false, but for `!=`.
  friend Condition operator<(Compared x, Compared y);
  friend Condition operator<=(Compared x, Compared y);
  friend Condition operator>(Compared x, Compared y);
  friend Condition operator>=(Compared x, Compared y);
  friend Condition operator==(Compared x, Compared y);
  friend Condition operator!=(Compared x, Compared y);
  ///@}
  /// Selects `condition ? if_true : if_false`. Both are computed, but the one not taken cannot spoil a gradient.
  friend Real where(const Condition& condition, detail::RealOperand if_true, detail::RealOperand if_false);

  // These take `const Real&`. Otherwise std::max and its kin, which branch, would win overload resolution.
  ///@{
  /// Returns the larger or smaller operand, or NaN if either is. At a tie, the gradient goes to `x`.
  friend Real max(const Real& x, const Real& y, Location at = Location::here()) { return larger(x, y, at); }
  friend Real min(const Real& x, const Real& y, Location at = Location::here()) { return smaller(x, y, at); }
  ///@}
  /// Returns `x` limited to [low, high].
  friend Real clamp(const Real& x, const Real& low, const Real& high, Location at = Location::here()) {
    return smaller(larger(x, low, at), high, at);
  }

  ///@{
  /// Computes the function of that name in `<cmath>`.
  friend Real abs(Operand x);
  friend Real fabs(Operand x);
  friend Real copysign(Operand size, Operand sign);
  friend Real fmax(Operand x, Operand y);
  friend Real fmin(Operand x, Operand y);
  friend Real fdim(Operand x, Operand y);
  friend Real fmod(Operand x, Operand y);
  friend Real floor(Operand x);
  friend Real ceil(Operand x);
  friend Real trunc(Operand x);
  friend Real round(Operand x);
  friend Real rint(Operand x);
  friend Real nearbyint(Operand x);
  friend Real sqrt(Operand x);
  friend Real cbrt(Operand x);
  friend Real hypot(Operand x, Operand y);
  friend Real pow(Operand x, Operand y);
  friend Real exp(Operand x);
  friend Real exp2(Operand x);
  friend Real expm1(Operand x);
  friend Real log(Operand x);
  friend Real log2(Operand x);
  friend Real log10(Operand x);
  friend Real log1p(Operand x);
  friend Real sin(Operand x);
  friend Real cos(Operand x);
  friend Real tan(Operand x);
  friend Real asin(Operand x);
  friend Real acos(Operand x);
  friend Real atan(Operand x);
  friend Real atan2(Operand y, Operand x);
  friend Real sinh(Operand x);
  friend Real cosh(Operand x);
  friend Real tanh(Operand x);
  friend Real asinh(Operand x);
  friend Real acosh(Operand x);
  friend Real atanh(Operand x);
  friend Real erf(Operand x);
  friend Real erfc(Operand x);
  friend Real lgamma(Operand x);
  friend Condition isnan(Operand x);
  friend Condition isinf(Operand x);
  friend Condition isfinite(Operand x);
  friend Condition signbit(Operand x);
  ///@}
  ///@{
  /// Computes the function of that name in `<cmath>` from several ops, and so may round more than once.
  friend Real fma(Operand x, Operand y, Operand z);
  friend Real hypot(Operand x, Operand y, Operand z);
  friend Real ldexp(Operand x, int exponent);
  ///@}

  ///@{
  /// Prints a constant's number, or else the name of the graph's value, such as `-Mul_3:0`.
  friend std::string to_string(const Real& x);
  friend std::ostream& operator<<(std::ostream& stream, const Real& x);
  ///@}

 private:
  friend struct detail::RealOperand;
  friend struct detail::Terms;

  static constexpr Real of(const detail::Term& term) {
    Real real;
    real.term_ = term;
    return real;
  }
  static Real indicator(const Condition& condition);
  static Real larger(const Real& x, const Real& y, Location location);
  static Real smaller(const Real& x, const Real& y, Location location);
  double number() const;

  detail::Term term_;
};

/// Splits a float64 vector, whose length must be known, into Reals.
template <int = 0>
std::vector<Real> to_reals(Input vector);

/// Stacks Reals into a float64 vector. Each is a constant or belongs to `graph`.
template <int = 0>
Output from_reals(const Graph& graph, const std::vector<Real>& elements, Location = Location::here());

namespace detail {
bool is_constant(const Real& x);
}  // namespace detail

}  // namespace symgrad

/// \cond
template <>
class std::numeric_limits<symgrad::Real> : public std::numeric_limits<double> {
  using Double = std::numeric_limits<double>;

 public:
  static constexpr bool is_iec559 = false;
  static constexpr symgrad::Real min() noexcept { return Double::min(); }
  static constexpr symgrad::Real max() noexcept { return Double::max(); }
  static constexpr symgrad::Real lowest() noexcept { return Double::lowest(); }
  static constexpr symgrad::Real epsilon() noexcept { return Double::epsilon(); }
  static constexpr symgrad::Real round_error() noexcept { return Double::round_error(); }
  static constexpr symgrad::Real infinity() noexcept { return Double::infinity(); }
  static constexpr symgrad::Real quiet_NaN() noexcept { return Double::quiet_NaN(); }
  static constexpr symgrad::Real signaling_NaN() noexcept { return Double::signaling_NaN(); }
  static constexpr symgrad::Real denorm_min() noexcept { return Double::denorm_min(); }
};

template <>
struct fmt::formatter<symgrad::Real> : fmt::formatter<symgrad::Tensor> {
  template <class Context>
  auto format(const symgrad::Real& x, Context& context) const {
    if (symgrad::detail::is_constant(x)) {
      return fmt::formatter<symgrad::Tensor>::format(symgrad::Tensor::scalar(static_cast<double>(x)), context);
    }
    const std::string name = to_string(x);
    return std::copy(name.begin(), name.end(), context.out());
  }
};
/// \endcond
