// Values that are defined by an equation, residual(x) = 0, and differentiated by the implicit function theorem.
//
// `residual` is called once, and gives the dtype and shape of its argument. The derivatives, of any order, are for all
// that it captures. They need the Jacobian of the residual, which is dense unless the residual is elementwise in `x`.
// A run that needs them where that is singular is an error.
#pragma once

#include <functional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Returns the value of `solution`, with the derivatives that residual(solution) = 0 implies. Any that `solution` had
/// itself are ignored. Nothing checks that it is a solution, and a run that needs only the value computes no residual.
template <int = 0>
Output implicit_solution(Input solution, const std::function<Output(const Output& x)>& residual);

/// Options of `find_root`.
struct RootOptions {
  /// The search ends when each element of the residual is within this of 0, and Newton's step would move no element
  /// of `x` by more than this times |x| + min(|guess|, 1). It also ends when rounding allows no better, as it usually
  /// does in float32.
  double tolerance = 1e-10;
  /// The most Newton steps that it may take.
  int max_iterations = 100;
};

/// Finds a root of `residual` by Newton's method from `guess`, with the derivatives of `implicit_solution`. A step is
/// halved until the residual falls, so it also backs away from a NaN. A run in which it does not converge is an error.
template <int = 0>
Output find_root(const std::function<Output(const Output& x)>& residual, Input guess, const RootOptions& options = {});

}  // namespace symgrad
