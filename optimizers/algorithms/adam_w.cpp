#include "adam_w.hpp"

#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"
#include "adam_step.hpp"

namespace symgrad {

AdamW::AdamW(AdamWOptions options, Location location)
    : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("AdamW", location);
  checks.like_adam(options_);
  checks.not_negative("weight_decay", options_.weight_decay);
}

Operation AdamW::update(const Variable& variable, const Gradient& gradient) {
  const detail::AdamStep step(*this, options_, variable);
  const Output epsilon = options_.epsilon * step.root_correction();
  const Output kept = 1 - step.rate() * (!options_.decays || options_.decays(variable) ? options_.weight_decay : 0);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    const auto [m, v] = step.advance(slots, g);
    if (options_.amsgrad) slots[2] = maximum(slots[2], v);
    x = kept * x - step.size() * xdivy(m, sqrt(slots.back()) + epsilon);
  };
  std::vector<Variable> slots = {slot(variable, "m"), slot(variable, "v")};
  if (options_.amsgrad) slots.push_back(slot(variable, "v_max"));
  return apply(variable, slots, gradient, options_.lazy, formula);
}

}  // namespace symgrad
