#include "clipping.hpp"

#include "../../autodiff/graph/core_ops.hpp"
#include "../../ops/array/join.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../state_variables.hpp"

namespace symgrad {
namespace {

using Pairs = std::vector<GradientAndVariable>;

Output listed_values(const Gradient& gradient) {
  return gradient.is_sparse() ? gradient.slices().values : gradient.dense();
}

Pairs with_merged_rows(const Pairs& given) {
  Pairs pairs = detail::with_wide_gradients(given);
  for (GradientAndVariable& pair : pairs) pair.gradient = pair.gradient.merged();
  return pairs;
}

Output scalar_bound(const Input& bound, const Graph& graph) {
  const Output value = bound.output_in(graph, DType::float64);
  if (value.shape().rank() != 0) detail::fail("a bound on gradients must be a scalar, not {}", to_string(value));
  return value;
}

// Returns `low`, checked to be at most `high`. Constants are compared now, and again in a run that feeds them.
Output at_most(const Output& low, const Output& high, const std::string& rule) {
  const Tensor* a = detail::constant_of(low);
  const Tensor* b = detail::constant_of(high);
  if (a != nullptr && b != nullptr) {
    const double lower = detail::element_as_double(*a, 0);
    const double upper = detail::element_as_double(*b, 0);
    if (!(lower <= upper)) detail::fail("{}, but {} <= {} does not hold", rule, lower, upper);
  }
  return detail::checked(low, cast<double>(low) <= cast<double>(high), rule);
}

// min(1, max_norm / norm). It is exactly 1 where nothing has to be clipped, and NaN if the norm is.
Output shrinking_factor(const Output& norm, const Input& max_norm) {
  const Output limit = scalar_bound(max_norm, norm.graph());
  const Output zero = at_most(scalar_bound(0, norm.graph()), limit, "max_norm must be 0 or more");
  const Output size = cast<double>(norm);
  return where(size <= cast<double>(limit), 1, maximum(cast<double>(limit), zero) / size);
}

}  // namespace

Pairs clip_by_value(const Pairs& gradients, Input low, Input high) {
  detail::set_current_location(low.location());
  Graph graph = detail::checked_graph_of(gradients);
  const Graph::NameScope scope = graph.scope("clip_by_value");
  const Output upper = scalar_bound(high, graph);
  const Output given_lower = scalar_bound(low, graph);
  const Output lower = at_most(given_lower, upper, "clip_by_value: low must not be above high");
  Pairs clipped = with_merged_rows(gradients);
  for (auto& [gradient, variable] : clipped) {
    const DType dtype = gradient.dtype();
    if (const std::optional<Node> cause = gradient.made_dense_by()) {
      gradient = detail::blame_if_dense(minimum(maximum(gradient, cast(lower, dtype)), cast(upper, dtype)), *cause);
      continue;
    }
    const std::string rule =
        fmt::format("clip_by_value: the range must include 0 for the sparse gradient of \"{}\"", variable.name());
    const Output zero = scalar_bound(0, graph);
    const Output floor = cast(minimum(lower, at_most(given_lower, zero, rule)), dtype);
    const Output ceiling = maximum(cast(upper, dtype), cast(at_most(zero, upper, rule), dtype));
    IndexedSlices slices = gradient.slices();
    slices.values = minimum(maximum(slices.values, floor), ceiling);
    gradient = slices;
  }
  return clipped;
}

Pairs clip_by_norm(const Pairs& gradients, Input max_norm) {
  detail::set_current_location(max_norm.location());
  const Graph::NameScope scope = detail::checked_graph_of(gradients).scope("clip_by_norm");
  Pairs clipped = with_merged_rows(gradients);
  for (auto& [gradient, variable] : clipped)
    gradient = gradient.scaled(cast(shrinking_factor(norm(listed_values(gradient)), max_norm), gradient.dtype()));
  return clipped;
}

Pairs clip_by_global_norm(const Pairs& gradients, Input max_norm) {
  detail::set_current_location(max_norm.location());
  const Graph::NameScope scope = detail::checked_graph_of(gradients).scope("clip_by_global_norm");
  Pairs clipped = with_merged_rows(gradients);
  const Output factor = shrinking_factor(global_norm(clipped), max_norm);
  for (auto& [gradient, variable] : clipped) gradient = gradient.scaled(cast(factor, gradient.dtype()));
  return clipped;
}

Output global_norm(const Pairs& gradients, Location location) {
  detail::set_current_location(location);
  const Graph::NameScope scope = detail::checked_graph_of(gradients).scope("global_norm");
  Outputs norms;
  DType widest = DType::float32;
  for (const auto& [gradient, variable] : with_merged_rows(gradients)) {
    norms.push_back(cast<double>(norm(listed_values(gradient))));
    if (variable.dtype() == DType::float64) widest = DType::float64;
  }
  return cast(norm(stack(norms)), widest);
}

}  // namespace symgrad
