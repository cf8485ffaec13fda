#include "equation.hpp"

#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/linalg/matmul.hpp"
#include "../../ops/linalg/solve.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../backpropagate.hpp"
#include "../custom_gradient.hpp"
#include "../gradients.hpp"
#include "../transforms.hpp"

namespace symgrad::detail {
namespace {

TracedFunction traced_residual(const std::function<Output(const Output&)>& residual, const Output& x,
                               std::string_view caller, std::string_view role) {
  if (!residual) fail("{}: the residual is an empty function", caller);
  if (!is_float(x.dtype())) fail("{}: the {} must be a float, not {}", caller, role, to_string(x));
  TracedFunction function([&](const Outputs& in) { return residual(in[0]); }, {x});
  function.require_result_like(x,
                               fmt::format("{}: the residual must have the dtype and shape of the {}", caller, role));
  return function;
}

Output as_column(const Output& x) { return reshape(x, {element_count(x), 1}); }

}  // namespace

ResidualJacobian::ResidualJacobian(const Output& residual, const Output& x, bool is_diagonal)
    : is_diagonal_(is_diagonal),
      entries_(is_diagonal ? gradients(residual, {x})[0].dense()
                           : reshape(jacobian(residual, x), {element_count(x), element_count(x)})) {}

Output ResidualJacobian::is_finite() const {
  return is_diagonal_ ? symgrad::is_finite(entries_) : reduce_all(symgrad::is_finite(entries_));
}

// The determinant and the solve share one factorisation.
Output ResidualJacobian::is_regular() const {
  return not_equal(is_diagonal_ ? entries_ : log_determinant(entries_).sign, 0);
}

Output ResidualJacobian::absolute_product(const Output& x) const {
  return is_diagonal_ ? abs(entries_ * x) : reshape(matmul(abs(entries_), abs(as_column(x))), shape_of(x));
}

Output ResidualJacobian::solve(const Output& b, bool adjoint) const {
  if (is_diagonal_) return xdivy(b, entries_);
  return reshape(symgrad::solve(entries_, as_column(b), {.adjoint = adjoint}), shape_of(b));
}

// The gradient of `checked(x)` drops the check, but that of `checked(1) * x` keeps it, as the factor is a residual.
// There is such a factor on each side of the solve, so that the check also precedes the transposed solve.
Output ResidualJacobian::checked_solve(const Output& b, bool adjoint, const Output& is_allowed,
                                       std::string message) const {
  const Output one = checked(Input(1).output_like(b), is_allowed, std::move(message));
  return one * solve(one * b, adjoint);
}

Equation::Equation(const std::function<Output(const Output&)>& residual, const Output& x, std::string_view caller,
                   std::string_view role)
    : caller_(caller),
      function_(traced_residual(residual, x, caller, role)),
      is_diagonal_(function_.is_elementwise() || product(type_of(x).shape) == 1) {}

Output Equation::residual_with(const Outputs& parameters, const Output& x) const {
  return shaped_like(function_.with(parameters, {x}), x, "the_residual_must_have_the_shape_of_x");
}

std::pair<Output, ResidualJacobian> Equation::linearized_at(const Output& x) const {
  const Output own = fresh_alias(x);
  const Output residual = residual_at(own);
  return {residual, ResidualJacobian(residual, own, is_diagonal_)};
}

// The implicit function theorem, for the residual F, the parameters p, and the cotangents dx and dp:
// F(x, p) = 0   =>   dp = -(∂F/∂p)ᵀ (∂F/∂x)⁻ᵀ dx.
// The rule evaluates this at its own result, which has the same rule, so higher derivatives are right too.
Output Equation::with_derivatives(const Output& solution) const {
  const auto rule = [&](GradientContext& c) {
    const Output x = c.output(0);
    const ResidualJacobian slopes = linearized_at(x).second;
    const Output weights = slopes.checked_solve(
        c.grad(0), true, slopes.is_regular(),
        fmt::format("{}: the Jacobian of the residual is singular at the solution, so that has no derivative",
                    caller_));
    Outputs parameters;
    for (const Output& parameter : function_.parameters()) parameters.push_back(fresh_alias(parameter));
    set_gradients(c, backpropagate({{residual_with(parameters, x), -weights}}, parameters, c.registry()));
  };
  const Output value = stop_gradient(solution);
  return function_.parameters().empty() ? value : custom_gradient(value, function_.parameters(), rule);
}

}  // namespace symgrad::detail
