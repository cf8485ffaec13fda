#pragma once

#include "traced_function.hpp"

namespace symgrad::detail {

/// The derivative of a residual by its argument, at one point.
class ResidualJacobian {
 public:
  /// `residual` has been built on `x`. If `is_diagonal`, each of its elements depends on one of `x` alone.
  ResidualJacobian(const Output& residual, const Output& x, bool is_diagonal);

  ///@{
  /// Whether the Jacobian is finite, or nonsingular: a bool scalar or, if it is diagonal, one bool for each element.
  Output is_finite() const;
  Output is_regular() const;
  ///@}
  /// |J| |x|, with elementwise absolute values. Times epsilon, it bounds what rounding `x` does to the residual.
  Output absolute_product(const Output& x) const;
  /// J⁻¹ b, or J⁻ᵀ b.
  Output solve(const Output& b, bool adjoint) const;
  /// As `solve`, but a run first fails with `message` unless all of `is_allowed` holds.
  Output checked_solve(const Output& b, bool adjoint, const Output& is_allowed, std::string message) const;

 private:
  bool is_diagonal_;
  Output entries_;  // A matrix or, for a diagonal, in the shape of x.
};

/// The equation residual(x) = 0, for a user's function.
class Equation {
 public:
  /// `x` has the type of the unknown. Messages name the `caller`, and `x` by its `role`.
  Equation(const std::function<Output(const Output&)>& residual, const Output& x, std::string_view caller,
           std::string_view role);

  /// True if the Jacobian is diagonal, so that each element is an independent equation.
  bool is_diagonal() const { return is_diagonal_; }
  Output residual_at(const Output& x) const { return residual_with(function_.parameters(), x); }
  /// The residual and its derivative.
  std::pair<Output, ResidualJacobian> linearized_at(const Output& x) const;
  /// The value of `solution`, with the derivatives that the equation implies.
  Output with_derivatives(const Output& solution) const;

 private:
  Output residual_with(const Outputs& parameters, const Output& x) const;

  std::string caller_;
  TracedFunction function_;
  bool is_diagonal_;
};

}  // namespace symgrad::detail
