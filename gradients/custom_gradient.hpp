#pragma once

#include "registry.hpp"

namespace symgrad {

/// Returns the value of `y` with the gradient that `rule` gives. In the rule, `input(i)` is `xs[i]` and `output(0)` is
/// the result. No gradient flows through the ops that made `y`, so list in `xs` all that should get one, variables too.
///
/// `rule` is called once, during this call, and `needs` is true for every float of `xs`. It may use any outer value. It
/// may call `gradients`, for which `output(0)` is independent of the inputs. Higher derivatives differentiate the ops
/// that it builds.
Output custom_gradient(Input y, const Inputs& xs, const GradientFunction& rule);

/// Returns the values of several floats `ys` with one gradient rule, as `custom_gradient` does for one. In the rule,
/// `output(i)` is result `i` and `grad(i)` flows into it. A run that needs one of them computes all.
template <int = 0>
Outputs custom_gradients(const Inputs& ys, const Inputs& xs, const GradientFunction& rule);

}  // namespace symgrad
