#include "gradient_descent.hpp"

#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"

namespace symgrad {

GradientDescent::GradientDescent(GradientDescentOptions options, Location location)
    : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("GradientDescent", location);
  checks.not_negative("learning_rate", options_.learning_rate);
}

Operation GradientDescent::update(const Variable& variable, const Gradient& gradient) {
  const Output rate = options_.learning_rate.like(variable);
  // A zero gradient changes nothing, so the lazy update is the exact one.
  return apply(variable, {}, gradient, true, [&](Output& x, Outputs& /*slots*/, const Output& g) { x = x - rate * g; });
}

}  // namespace symgrad
