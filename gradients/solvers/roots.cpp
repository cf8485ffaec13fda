#include "roots.hpp"

#include <cmath>

#include "../../ops/array/fill.hpp"
#include "../../ops/control/while_loop.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/elementwise/logic_operators.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "equation.hpp"

namespace symgrad {
namespace detail {
namespace {

std::string not_converged(std::string_view cause) { return fmt::format("find_root did not converge: {}", cause); }

/// Newton's method with a backtracking line search. Flags and norms are scalars or, if the Jacobian is diagonal, have
/// one element for each equation.
class NewtonSearch {
 public:
  NewtonSearch(const Equation& equation, const Output& guess, const RootOptions& options)
      : equation_(equation), options_(options), guess_(guess), first_residual_(equation.residual_at(guess)) {}

  Output run() const {
    const Output start =
        checked(guess_, is_finite(first_residual_), not_converged("the residual is inf or NaN at the guess"));
    const auto goes_on = [](const Outputs& c) { return logical_not(reduce_all(c[1])); };
    const auto step = [&](const Outputs& c) { return iterate(c[0], c[1], c[2]); };
    return while_loop(goes_on, step, {start, all(equal(first_residual_, 0)), 0})[0];
  }

 private:
  /// Newton's step from `x`, and what is known there.
  struct Direction {
    Output x, residual, step;
    Output noise;     // How far the rounding of `x` alone moves the residual.
    Output is_close;  // `x` meets the tolerance, but may lack digits if it is far below 1.
    Output is_final;  // `x` has converged, and this step is the last.
    ResidualJacobian slopes;
  };
  struct Move {
    Output x, has_moved, is_exact;
  };

  Output all(const Output& flags) const { return equation_.is_diagonal() ? flags : reduce_all(flags); }
  Output size(const Output& x) const { return equation_.is_diagonal() ? abs(x) : reduce_max(abs(x)); }

  Direction direction_at(const Output& x, const Output& is_done) const {
    const auto [residual, slopes] = equation_.linearized_at(x);
    const std::string singular = not_converged("the Jacobian of the residual is singular. Try another guess");
    const Output target = checked(-residual, logical_or(is_done, slopes.is_finite()),
                                  not_converged("the Jacobian of the residual is inf or NaN. Try another guess"));
    const Output step =
        where(is_done, 0, slopes.checked_solve(target, false, logical_or(is_done, slopes.is_regular()), singular));
    // The solves of the line search depend on `noise`, so they run after these checks.
    const Output noise =
        checked(4 * limits_of(x.dtype()).epsilon * slopes.absolute_product(x), is_finite(step), singular);
    // Both tests are needed: the step is also small near a pole, and the residual is always small in small units.
    const Output is_within_tolerance = all(logical_and(abs(residual) <= maximum(noise, options_.tolerance),
                                                       abs(step) <= options_.tolerance * (1 + abs(x))));
    const Output has_settled_digits = all(abs(step) <= options_.tolerance * (minimum(abs(guess_), 1) + abs(x)));
    const Output is_final = is_done || all(abs(residual) <= noise) || (is_within_tolerance && has_settled_digits);
    return {x, residual, step, noise, is_final || is_within_tolerance, is_final, slopes};
  }

  // The merit function of the line search: the norm of J⁻¹ r, for the Jacobian J at `from` and the part r of the
  // residual that exceeds the rounding noise. Unlike the norm of r, it does not depend on how the equations are scaled,
  // and it allows long steps along a curved valley.
  Output merit(const Output& residual, const Direction& from) const {
    const Output excess = residual - clip_by_value(residual, -from.noise, from.noise);
    if (equation_.is_diagonal()) return abs(excess);
    const Output unit = 1 + abs(from.x);
    return sqrt(reduce_sum(square(from.slopes.solve(excess, false) / unit / size(from.step / unit))));
  }

  // Halves the step until the merit function meets Armijo's condition of sufficient decrease, or `x` no longer moves.
  Move search_line(const Direction& from) const {
    constexpr double least_share = 1e-4;
    constexpr double least_length_when_close = 1e-6;
    const Output before = merit(from.residual, from);
    const auto goes_on = [](const Outputs& c) { return logical_not(reduce_all(c[1])); };
    const auto try_length = [&](const Outputs& c) {
      const Output& length = c[0];
      const Output& is_over = c[1];
      const Output x = from.x + length * from.step;
      const Output residual = equation_.residual_at(x);
      const Output after = merit(residual, from);
      const Output falls =
          logical_and(after <= (1 - least_share * length) * before, logical_or(after < before, from.is_final));
      const Output is_good = logical_and(falls, all(logical_and(is_finite(residual), is_finite(x))));
      const Output is_taken = logical_and(is_good, logical_not(is_over));
      const Output is_last = from.is_final || (from.is_close && length < least_length_when_close) ||
                             all(equal(x, from.x)) || equal(length, 0);
      return Outputs{length / 2, logical_or(is_over, logical_or(is_good, is_last)), where(is_taken, x, c[2]),
                     logical_or(c[3], is_taken), logical_or(c[4], logical_and(is_taken, all(equal(residual, 0))))};
    };
    const Output no = zeros_like(from.is_close);
    const Outputs last = while_loop(goes_on, try_length, {Input(1).output_like(from.x), no, from.x, no, no});
    return {last[2], last[3], last[4]};
  }

  // If the line search fails, rounding in the residual may be the reason. The point still counts as a root if Newton's
  // step is below sqrt(epsilon) relative to `x` or, for a root near 0, if both step and residual are that small.
  Output is_settled(const Direction& at) const {
    const double half = std::sqrt(limits_of(at.x.dtype()).epsilon);
    const Output is_near_zero =
        logical_and(size(at.step) <= half, size(at.residual) <= half * maximum(size(first_residual_), 1));
    return logical_or(size(at.step) <= half * size(at.x), is_near_zero);
  }

  Outputs iterate(const Output& x, const Output& is_done, const Output& count) const {
    const Direction direction = direction_at(x, is_done);
    const Move move = search_line(direction);
    const Output ends =
        direction.is_final || !move.has_moved || (direction.is_close && count >= options_.max_iterations);
    Output next = checked(
        move.x, logical_or(logical_or(direction.is_close, move.has_moved), is_settled(direction)),
        not_converged("no step lowers the residual any further, so there may be no root nearby. Try another guess"));
    next = checked(next, logical_or(ends, count < options_.max_iterations),
                   fmt::format("find_root did not converge within max_iterations, {}", options_.max_iterations));
    return {next, logical_or(ends, move.is_exact), count + 1};
  }

  const Equation& equation_;
  const RootOptions& options_;
  Output guess_;
  Output first_residual_;
};

}  // namespace
}  // namespace detail

template <int>
Output implicit_solution(Input solution, const std::function<Output(const Output& x)>& residual) {
  const Output value = solution.output();
  const detail::Equation equation(residual, value, "implicit_solution", "solution");
  const Graph::NameScope scope = value.graph().scope("implicit_solution");
  return equation.with_derivatives(value);
}
template Output implicit_solution<>(Input, const std::function<Output(const Output&)>&);

template <int>
Output find_root(const std::function<Output(const Output& x)>& residual, Input guess, const RootOptions& options) {
  const Output start = guess.output();
  if (!(options.tolerance > 0) || std::isinf(options.tolerance)) {
    detail::fail("find_root: tolerance must be positive and finite, but is {}", options.tolerance);
  }
  if (options.max_iterations < 1) {
    detail::fail("find_root: max_iterations must be at least 1, but is {}", options.max_iterations);
  }
  const detail::Equation equation(residual, start, "find_root", "guess");
  const Graph::NameScope scope = start.graph().scope("find_root");
  return equation.with_derivatives(detail::NewtonSearch(equation, start, options).run());
}
template Output find_root<>(const std::function<Output(const Output&)>&, Input, const RootOptions&);

}  // namespace symgrad
