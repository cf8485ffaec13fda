// What a Real holds, and what its functions take.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

#include "../../autodiff/graph/output.hpp"

namespace symgrad {

class Real;

namespace detail {

struct Terms;

/// A number, or a scalar of a graph with a pending sign. The sign becomes a Neg node only if no later op absorbs it. It
/// is a literal type, so that `constexpr T half = 0.5` compiles.
class Term {
 public:
  /// `reversed` is b - a, held as minus the graph's a - b. It differs from `negated` only in that its zero is +0.
  enum class Kind : unsigned char { constant, plain, negated, reversed };

  constexpr Term(double number = 0) : number_(number) {}
  explicit Term(Output value, Kind kind = Kind::plain) : kind_(kind) { hold(std::move(value)); }
  constexpr Term(const Term& other) : number_(0) { take(other); }
  constexpr Term(Term&& other) noexcept : number_(0) { take(other); }
  constexpr Term& operator=(Term other) noexcept {
    release();
    take(other);
    return *this;
  }
  constexpr ~Term() { release(); }

  constexpr bool is_constant() const { return kind_ == Kind::constant; }
  constexpr bool is(double number) const { return is_constant() && number_ == number; }
  constexpr Kind kind() const { return kind_; }
  /// The value of a constant.
  constexpr double number() const { return number_; }
  /// The graph's value, without the pending sign, of a term that is not a constant.
  const Output& value() const { return *std::launder(reinterpret_cast<const Output*>(value_)); }

  constexpr Term negated() const {
    if (is_constant()) return -number_;
    return Term(value(), kind_ == Kind::plain ? Kind::negated : Kind::plain);
  }

 private:
  void hold(Output value) { new (value_) Output(std::move(value)); }
  // Even a move copies, since templates may count on a double keeping its value when it is moved from.
  constexpr void take(const Term& other) {
    kind_ = other.kind_;
    if (is_constant()) {
      number_ = other.number_;
    } else {
      hold(other.value());
    }
  }
  constexpr void release() {
    if (!is_constant()) std::destroy_at(&value());
  }

  union {
    double number_;
    alignas(Output) std::byte value_[sizeof(Output)];  // As a member, an Output would forbid a constexpr destructor.
  };
  Kind kind_ = Kind::constant;
};

/// A Real or a number, with the line of the call. An operator has no other way to learn its line.
struct RealOperand {
  template <class T>
    requires std::convertible_to<const T&, Real>
  constexpr RealOperand(const T& value, const char* file = SYMGRAD_CALLER_FILE, int line = __builtin_LINE())
      : term(term_of<Real>(value)), location{file, line} {}

  Term term;
  Location location;

 private:
  template <class Complete>
  static constexpr Term term_of(const Complete& real) {
    return real.term_;
  }
};

/// An operand of a comparison, with what eigen_guards.hpp needs to know of it.
struct ComparedOperand : RealOperand {
  template <class T>
    requires std::convertible_to<const T&, Real>
  ComparedOperand(const T& value, const char* file = SYMGRAD_CALLER_FILE, int line = __builtin_LINE(),
                  const char* function = __builtin_FUNCTION())
      : RealOperand(value, file, line), function(function) {}
  ComparedOperand(Real& variable, const char* file = SYMGRAD_CALLER_FILE, int line = __builtin_LINE(),
                  const char* function = __builtin_FUNCTION());

  const char* function;      // The name of the function that holds the comparison.
  Real* variable = nullptr;  // Null for a temporary or a const.
};

/// Arithmetic where at least one operand is no constant.
Term add_terms(const Term& x, const Term& y, Location location);
Term multiply_terms(const Term& x, const Term& y, Location location);
Term divide_terms(const Term& x, const Term& y, Location location);

}  // namespace detail
}  // namespace symgrad
