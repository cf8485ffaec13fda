#include "transforms.hpp"

#include "../ops/array/dims.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/array/gather.hpp"
#include "../ops/control/cond.hpp"
#include "../ops/control/scan.hpp"
#include "../ops/control/scan_builder.hpp"
#include "../ops/elementwise/check.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "backpropagate.hpp"
#include "gradient_parts.hpp"
#include "gradients.hpp"

namespace symgrad {
namespace detail {
namespace {

Output dense_or_zeros(const std::optional<Gradient>& gradient, const Output& x) {
  return gradient ? with_checked_shape(gradient->dense(), shape_of(x)) : zeros_like(x);
}

Output count_of_elements(const Output& x) { return product_of(dims_of(x)).output_in(x.graph(), DType::int64); }

Outputs directions_for(const Outputs& xs, const Inputs& given, const char* what) {
  if (std::ssize(xs) != given.size()) fail("there are {} xs, but {} {}s", xs.size(), given.size(), what);
  Outputs directions;
  for (const Output& x : xs) {
    directions.push_back(direction_for(x, given[static_cast<int>(directions.size())].output_like(x), what));
  }
  return directions;
}

// Seeds whose backward pass is that of the sum of each gradient times its direction.
std::vector<Seed> seeds_along(const MaybeGradients& gradients, const Outputs& directions) {
  std::vector<Seed> seeds;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const std::optional<Gradient>& gradient = gradients[i];
    if (gradient && gradient->is_sparse()) {
      seeds.push_back({gradient->slices().values, gather(directions[i], gradient->slices().indices)});
    } else if (gradient) {
      seeds.push_back({gradient->dense(), directions[i]});
    }
  }
  return seeds;
}

/// A backward pass is linear in its seed, so its own backward pass, to that seed, is the forward derivative.
struct Pullback {
  Output seed;
  MaybeGradients gradients;

  Pullback(const Output& y, const Outputs& xs, const GradientRegistry& registry)
      : seed(fresh_alias(zeros_like(y))), gradients(backpropagate({{y, seed}}, xs, registry)) {}
};

// A matrix with a row for each element of `y`, which holds its gradient.
Output gradient_rows(const Output& y, const Output& x, const GradientRegistry& registry) {
  const Output count = count_of_elements(y);
  const Output places = reshape(range(0, count), shape_of(y));
  ScanBuilder loop(count, false);
  const Output seed = cast(equal(places, loop.index()), y.dtype());
  const Output row = dense_or_zeros(backpropagate({{y, seed}}, {x}, registry)[0], x);
  const int rows = loop.add_stack(reshape(row, {count_of_elements(x)}));
  loop.finish(true);
  return loop.stacked(rows);
}

// The same matrix, a column at a time. That needs rules for the backward ops, which a user's op may lack.
Output gradient_rows_by_columns(const Output& y, const Output& x, const GradientRegistry& registry) {
  const Pullback pullback(y, {x}, registry);
  try {
    return cast(transpose(gradient_rows(dense_or_zeros(pullback.gradients[0], x), pullback.seed, registry)), x.dtype());
  } catch (const NotFound&) {
    return gradient_rows(y, x, registry);
  }
}

Output jacobian_matrix(const Output& y, const Output& x, const GradientRegistry& registry) {
  const auto by_rows = [&] { return Outputs{gradient_rows(y, x, registry)}; };
  const auto by_columns = [&] { return Outputs{gradient_rows_by_columns(y, x, registry)}; };
  const Extent rows = product(type_of(y).shape);
  const Extent columns = product(type_of(x).shape);
  if (rows == columns || rows == 1 || known_less(rows, columns)) return by_rows()[0];
  if (columns == 1 || known_less(columns, rows)) return by_columns()[0];
  return cond(count_of_elements(x) < count_of_elements(y), by_columns, by_rows)[0];
}

}  // namespace
}  // namespace detail

Output jvp(Input y, const Inputs& xs, const Inputs& tangents, const TransformOptions& options) {
  const Outputs values = xs.outputs();
  const Output result = y.output();
  detail::require_differentiable(result, values);
  const Graph::NameScope scope = result.graph().scope("gradients");
  const Outputs directions = detail::directions_for(values, tangents, "tangent");
  const GradientRegistry& registry = detail::registry_or_standard(options.registry);
  const detail::Pullback pullback(result, values, registry);
  const std::vector<detail::Seed> seeds = detail::seeds_along(pullback.gradients, directions);
  return detail::dense_or_zeros(detail::backpropagate(seeds, {pullback.seed}, registry)[0], result);
}

Outputs hvp(Input y, const Inputs& xs, const Inputs& vectors, const TransformOptions& options) {
  Outputs values = xs.outputs();
  const Output result = y.output();
  const detail::MaybeGradients first = detail::connected_gradients(result, values, {.registry = options.registry});
  const Graph::NameScope scope = result.graph().scope("gradients");
  const std::vector<detail::Seed> seeds = detail::seeds_along(first, detail::directions_for(values, vectors, "vector"));
  const detail::MaybeGradients second =
      detail::backpropagate(seeds, values, detail::registry_or_standard(options.registry));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = detail::dense_or_zeros(second[i], values[i]);
  return values;
}

Output jacobian(Input y, Input x, const TransformOptions& options) {
  const Output result = y.output();
  const Output value = x.output();
  detail::require_differentiable(result, {value});
  const Graph::NameScope scope = result.graph().scope("gradients");
  std::vector<Input> shape = detail::dims_of(result);
  std::ranges::copy(detail::dims_of(value), std::back_inserter(shape));
  return reshape(detail::jacobian_matrix(result, value, detail::registry_or_standard(options.registry)), shape);
}

Output hessian(Input y, Input x, const TransformOptions& options) {
  const Output value = x.output();
  const Gradient gradient = gradients(y, {x}, {.registry = options.registry})[0];
  return jacobian(detail::dense_or_zeros(gradient, value), x, options);
}

Outputs per_example_gradients(const std::function<Output(const Outputs& example)>& loss, const Inputs& batch,
                              const Inputs& xs, const TransformOptions& options) {
  const Outputs values = xs.outputs();
  const Location location = detail::current_location();
  const auto step = [&](const Outputs& /*carry*/, Outputs example) {
    for (Output& part : example) part = expand_dims(part, 0);
    const Output y = loss(example);
    detail::set_current_location(location);
    const detail::MaybeGradients found = detail::connected_gradients(y, values, {.registry = options.registry});
    ScanResult result;
    std::ranges::transform(found, values, std::back_inserter(result.ys), detail::dense_or_zeros);
    return result;
  };
  return scan(step, {}, batch).ys;
}

}  // namespace symgrad
