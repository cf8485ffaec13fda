#include "ftrl.hpp"

#include <cfloat>
#include <cmath>

#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"

namespace symgrad {

Ftrl::Ftrl(FtrlOptions options, Location location) : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("Ftrl", location);
  checks.positive("learning_rate", options_.learning_rate);
  checks.not_positive("learning_rate_power", options_.learning_rate_power);
  checks.not_negative("initial_accumulator_value", options_.initial_accumulator_value);
  checks.not_negative("l1_regularization_strength", options_.l1_regularization_strength);
  checks.not_negative("l2_regularization_strength", options_.l2_regularization_strength);
  checks.not_negative("l2_shrinkage_regularization_strength", options_.l2_shrinkage_regularization_strength);
}

Operation Ftrl::update(const Variable& variable, const Gradient& gradient) {
  const Output given = options_.learning_rate.like(variable);
  const Output rate = detail::checked(given, given > 0, "the learning rate of Ftrl must be above 0");
  const double q = -options_.learning_rate_power;
  const double l1 = options_.l1_regularization_strength;
  const double limit = detail::by_float<double>(gradient.dtype(), std::sqrt(FLT_MAX), std::sqrt(DBL_MAX));
  const auto power = [q](const Output& base) { return q == 0.5 ? sqrt(base) : pow(base, q); };
  const auto formula = [&](Output& x, Outputs& slots, const Output& any_size) {
    Output& a = slots[0];
    Output& z = slots[1];
    // Clip the gradient so that its square fits the accumulator. The second term keeps an infinite one NaN.
    const Output g = clip_by_value(any_size, -limit, limit) + 0 * any_size;
    const Output n = minimum(a + g * g, limit * limit);
    z = z + (g + 2 * options_.l2_shrinkage_regularization_strength * x - (power(n) - power(a)) / rate * x);
    // The divisor is 0 if the accumulator starts at 0 and the gradient's square underflows.
    x = divide_no_nan(minimum(maximum(z, -l1), l1) - z, power(n) / rate + 2 * options_.l2_regularization_strength);
    a = n;
  };
  const Variable accumulator = slot(variable, "accum", options_.initial_accumulator_value);
  return apply(variable, {accumulator, slot(variable, "linear")}, gradient, options_.lazy, formula);
}

}  // namespace symgrad
