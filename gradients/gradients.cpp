#include "gradients.hpp"

#include "../autodiff/graph/body.hpp"
#include "../autodiff/graph/imported_models.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/elementwise/check.hpp"
#include "backpropagate.hpp"
#include "gradient_parts.hpp"

namespace symgrad {
namespace detail {
namespace {

Output ones_as_seed(const Output& y) {
  Output ones = y.shape().rank() == 0 ? Input(1).output_like(y) : ones_like(y);
  NodeData& node = *Handles::value(ones).node;
  node.seeds = Handles::value(y).node;
  node.is_in_gradient = true;
  return ones;
}

MaybeGradients gradients_of_sum(const Outputs& ys, const Outputs& xs, const GradientOptions& options) {
  if (options.seed && !options.seeds.empty()) fail("give either a seed or seeds, not both");
  const Outputs given = options.seed ? Outputs{*options.seed} : options.seeds;
  if (!given.empty() && given.size() != ys.size()) fail("there are {} seeds for {} ys", given.size(), ys.size());
  const Graph::NameScope scope = ys[0].graph().scope("gradients");
  require_differentiable(ys[0], xs);
  std::vector<Seed> seeds;
  for (const Output& y : ys) {
    require_in_graph(y, Handles::graph(ys[0]));
    require_differentiable(y, {});
    seeds.push_back({y, given.empty() ? ones_as_seed(y) : direction_for(y, given[seeds.size()], "seed")});
  }
  const RulesInUse rules(options.registry, options.keep_zeros);
  return backpropagate(seeds, xs, rules);
}

}  // namespace

void require_differentiable(const Output& y, const Outputs& xs) {
  require_in_graph(y, Handles::graph(y));
  if (!is_float(y.dtype())) fail("only floats have gradients, but y is {}", to_string(y));
  for (const Output& x : xs) {
    require_in_graph(x, Handles::graph(y));
    if (!is_float(x.dtype())) fail("only floats have gradients, but an x is {}", to_string(x));
    require_gradient_path(Handles::graph(y), Handles::value(x));
  }
}

Output direction_for(const Output& value, const Output& direction, std::string_view what) {
  require_in_graph(direction, Handles::graph(value));
  if (direction.dtype() != value.dtype() || !may_be_equal(direction.shape(), value.shape())) {
    fail("the {} {} must have the dtype and shape of {}", what, to_string(direction), to_string(value));
  }
  return type_of(direction).shape == type_of(value).shape ? direction : with_checked_shape(direction, shape_of(value));
}

MaybeGradients connected_gradients(const Output& y, const Outputs& xs, const GradientOptions& options) {
  return gradients_of_sum({y}, xs, options);
}

}  // namespace detail

std::vector<Gradient> gradients(Input y, const Inputs& xs, const GradientOptions& options) {
  return gradients(Outputs{y.output()}, xs, options, y.location());
}

std::vector<Gradient> gradients(std::initializer_list<Input> ys, const Inputs& xs, const GradientOptions& options) {
  const Outputs values = Inputs(ys).outputs();
  return gradients(values, xs, options, detail::current_location());
}

std::vector<Gradient> gradients(const Outputs& ys, const Inputs& xs, const GradientOptions& options,
                                Location location) {
  const Outputs values = xs.outputs();
  detail::set_current_location(location);
  if (ys.empty()) detail::fail("gradients needs at least one y");
  const detail::MaybeGradients found = detail::gradients_of_sum(ys, values, options);
  const Graph::NameScope scope = ys[0].graph().scope("gradients");
  std::vector<Gradient> gradients;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!found[i] && options.unconnected == Unconnected::error) {
      detail::fail("{} does not depend on {}", ys.size() == 1 ? to_string(ys[0]) : "the sum of ys",
                   to_string(values[i]));
    }
    gradients.push_back(found[i].has_value() ? *found[i] : Gradient(zeros_like(values[i])));
  }
  return gradients;
}

}  // namespace symgrad
