#pragma once

#include "traced_function.hpp"

namespace symgrad::detail {

/// The derivative of a residual by its argument, at one point.
class ResidualJacobian {
 public:
  /// `residual` has been built on `x`. If `is_diagonal`, each of its elements depends on one of `x` alone.
  ResidualJacobian(const Output& residual, const Output& x, bool is_diagonal);

  ///@{
  /// A bool scalar or, for a diagonal, one for each element.
  Output is_finite() const;
  Output is_regular() const;
  ///@}
  /// |J| |x|.
  Output times_sizes(const Output& x) const;
  /// J⁻¹ b, or J⁻ᵀ b.
  Output solve(const Output& b, bool adjoint) const;
  /// The same, but a run fails with `message` unless all of `is_allowed` holds, which is tested first.
  Output checked_solve(const Output& b, bool adjoint, const Output& is_allowed, std::string message) const;

 private:
  bool is_diagonal_;
  Output entries_;  // A matrix or, for a diagonal, in the shape of x.
};

/// residual(x) = 0, for a user's function.
class Equation {
 public:
  /// `x` has the type of the unknown. Messages name the `caller`, and `x` by its `role`.
  Equation(const std::function<Output(const Output&)>& residual, const Output& x, std::string_view caller,
           std::string_view role);

  /// True if it is an equation of its own for each element.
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
