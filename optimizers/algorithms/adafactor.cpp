#include "adafactor.hpp"

#include <algorithm>
#include <cmath>

#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../../ops/state/state.hpp"
#include "../optimizer_access.hpp"
#include "../option_checks.hpp"

namespace symgrad {
namespace {

// For these two, `x` has `shape`. The mean of no elements is 0.

Output mean_along(const Output& x, const Shape& shape, int axis) {
  return reduce_sum(x, {.axes = {axis}, .keep_dims = true}) / std::max<std::int64_t>(shape[axis], 1);
}

Output root_mean_square(const Output& x, const Shape& shape) {
  return norm(x) / std::sqrt(std::max<std::int64_t>(shape.elements(), 1));
}

}  // namespace

Adafactor::Adafactor(AdafactorOptions options, Location location)
    : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("Adafactor", location);
  checks.not_negative("learning_rate", options_.learning_rate);
  checks.not_positive("beta2_decay", options_.beta2_decay);
  checks.not_negative("epsilon1", options_.epsilon1.value_or(0));
  checks.not_negative("epsilon2", options_.epsilon2);
  checks.at_least_one("d", options_.d);
  checks.not_negative("weight_decay", options_.weight_decay);
}

Operation Adafactor::update(const Variable& variable, const Gradient& gradient) {
  const Shape shape = variable.shape();
  const Output g = gradient.dense();
  const DType dtype = g.dtype();
  const double epsilon1 = options_.epsilon1.value_or(detail::limits_of(dtype).epsilon);
  const Variable steps = shaped_slot(variable, "step", DType::int64, {});
  const Output t = cast<double>(steps + 1);
  const Output weight = cast(pow(t, options_.beta2_decay), dtype);

  std::vector<Operation> writes = {assign_add(steps, 1)};
  const auto accumulate = [&](const Variable& running, const Output& squares) {
    Output mean = (1 - weight) * running + weight * squares;
    writes.emplace_back(assign(running, mean));
    return mean;
  };
  const auto factor = [&](std::string_view name, int axis) {
    detail::Dims dims = shape.dims();
    dims[axis] = 1;
    return accumulate(shaped_slot(variable, name, dtype, Shape::of(dims)), mean_along(square(g), shape, axis));
  };
  Output root;
  if (const int rank = shape.rank(); rank < 2) {
    root = sqrt(accumulate(slot(variable, "variance"), square(g)));
  } else {
    const Output rows = factor("row_var", rank - 1);
    const Output columns = factor("col_var", rank - 2);
    // Taking the roots of the two factors first is cheaper, and their product cannot overflow.
    root = sqrt(xdivy(rows, maximum(mean_along(rows, shape, rank - 2), epsilon1))) * sqrt(columns);
  }
  const Output unclipped = xdivy(g, maximum(root, epsilon1));
  const Output direction = unclipped / maximum(root_mean_square(unclipped, shape) / options_.d, 1);

  const Output rate = options_.learning_rate.like(variable);
  const Output kept = 1 - rate * (!options_.decays || options_.decays(variable) ? options_.weight_decay : 0);
  const Output value = detail::OptimizerAccess::working_value(*this, variable);
  const Output scale = maximum(root_mean_square(value, shape), options_.epsilon2);
  const Output size = minimum(rate, cast(rsqrt(t), dtype)) * scale;
  const auto formula = [&](Output& x, Outputs& /*slots*/, const Output& u) { x = kept * x - size * u; };
  writes.push_back(apply(variable, {}, direction, false, formula));
  return group(writes);
}

}  // namespace symgrad
