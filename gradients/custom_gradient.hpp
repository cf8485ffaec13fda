#pragma once

#include "registry.hpp"

namespace symgrad {

/// The value of `y`, differentiated by `rule`, in which `input(i)` is `xs[i]` and `output(0)` is the result.
/// No gradient flows through the ops that made `y`, so list in `xs` all that should get one, variables too.
///
/// `rule` is called once, at once, and needs every float of `xs`. It may use any outer value. It may call `gradients`,
/// for which `output(0)` is independent of the inputs. Higher derivatives differentiate the ops that it builds.
Output custom_gradient(Input y, const Inputs& xs, const GradientFunction& rule);

/// The same for several float results with one rule, in which `output(i)` is result `i` and `grad(i)` flows into it.
/// A run that needs one of them computes all.
template <int = 0>
Outputs custom_gradients(const Inputs& ys, const Inputs& xs, const GradientFunction& rule);

}  // namespace symgrad
