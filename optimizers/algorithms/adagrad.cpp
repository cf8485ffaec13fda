#include "adagrad.hpp"

#include "../../ops/elementwise/apply_map.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"

namespace symgrad {

Adagrad::Adagrad(AdagradOptions options, Location location)
    : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("Adagrad", location);
  checks.not_negative("learning_rate", options_.learning_rate);
  checks.positive("initial_accumulator_value", options_.initial_accumulator_value);
}

Operation Adagrad::update(const Variable& variable, const Gradient& gradient) {
  const Output rate = options_.learning_rate.like(variable);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    Output& a = slots[0];
    a = a + g * g;
    x = x - rate * detail::apply_map("OverRootOfSquares", {g, a});
  };
  // A zero gradient changes nothing, so the lazy update is the exact one.
  return apply(variable, {slot(variable, "accumulator", options_.initial_accumulator_value)}, gradient, true, formula);
}

}  // namespace symgrad
