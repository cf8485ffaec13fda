#include "nadam.hpp"

#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"
#include "adam_step.hpp"

namespace symgrad {

Nadam::Nadam(AdamOptions options, Location location)
    : Optimizer(options.name.empty() ? "Nadam" : options.name, location), options_(std::move(options)) {
  detail::OptionChecks("Nadam", location).like_adam(options_);
}

Operation Nadam::update(const Variable& variable, const Gradient& gradient) {
  const detail::AdamStep step(*this, options_, variable);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    const auto [m, v] = step.advance(slots, g);
    x = x - step.size() * xdivy(detail::running_mean(m, g, options_.beta1), sqrt(v) + options_.epsilon);
  };
  return apply(variable, {slot(variable, "m"), slot(variable, "v")}, gradient, options_.lazy, formula);
}

}  // namespace symgrad
