#include "ada_max.hpp"

#include "../../ops/elementwise/elementwise.hpp"
#include "../optimizer_access.hpp"
#include "../option_checks.hpp"
#include "running_mean.hpp"

namespace symgrad {

AdaMax::AdaMax(AdamOptions options, Location location)
    : Optimizer(options.name.empty() ? "AdaMax" : options.name, location), options_(std::move(options)) {
  detail::OptionChecks("AdaMax", location).like_adam(options_);
}

Operation AdaMax::update(const Variable& variable, const Gradient& gradient) {
  const Output rate = options_.learning_rate.like(variable);
  const Output beta1_power =
      detail::OptimizerAccess::power(*this, variable, "beta1_power", options_.beta1, options_.steps_per_variable);
  const Output step = rate / (1 - beta1_power);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    Output& m = slots[0];
    Output& v = slots[1];
    m = detail::running_mean(m, g, options_.beta1);
    v = maximum(options_.beta2 * v, abs(g));
    x = x - step * xdivy(m, v + options_.epsilon);
  };
  return apply(variable, {slot(variable, "m"), slot(variable, "v")}, gradient, options_.lazy, formula);
}

}  // namespace symgrad
