#include "gradients.hpp"

#include "../autodiff/graph/node_data.hpp"
#include "../ops/array/fill.hpp"
#include "backpropagate.hpp"

namespace symgrad {
namespace {

Output seed_for(const Output& y, const std::optional<Output>& given) {
  if (!given) return y.shape().rank() == 0 ? Input(1).output_like(y) : ones_like(y);
  detail::require_in_graph(*given, detail::Handles::graph(y));
  const Shape a = given->shape();
  const Shape b = y.shape();
  const auto may_equal = [](std::int64_t m, std::int64_t n) { return m == n || m == any || n == any; };
  if (given->dtype() != y.dtype() || !std::equal(a.begin(), a.end(), b.begin(), b.end(), may_equal)) {
    detail::fail("the seed {} must have the dtype and shape of {}", to_string(*given), to_string(y));
  }
  return detail::type_of(*given).shape == detail::type_of(y).shape ? *given : broadcast_to(*given, shape_of(y));
}

}  // namespace

detail::MaybeGradients detail::connected_gradients(const Output& y, const Outputs& xs, const GradientOptions& options) {
  if (!is_float(y.dtype())) fail("only floats have gradients, but y is {}", to_string(y));
  for (const Output& x : xs) {
    require_in_graph(x, Handles::graph(y));
    if (!is_float(x.dtype())) fail("only floats have gradients, but an x is {}", to_string(x));
  }
  const Graph::NameScope scope = y.graph().scope("gradients");
  return backpropagate({{y, seed_for(y, options.seed)}}, xs, registry_or_standard(options.registry));
}

std::vector<Gradient> gradients(Input y, const Inputs& xs, const GradientOptions& options) {
  const Outputs values = xs.size() > 0 ? xs.outputs() : Outputs();
  const Output result = y.output();
  const detail::MaybeGradients found = detail::connected_gradients(result, values, options);
  const Graph::NameScope scope = result.graph().scope("gradients");
  std::vector<Gradient> gradients;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!found[i] && options.unconnected == Unconnected::error) {
      detail::fail("{} does not depend on {}", to_string(result), to_string(values[i]));
    }
    gradients.push_back(found[i].has_value() ? *found[i] : Gradient(zeros_like(values[i])));
  }
  return gradients;
}

}  // namespace symgrad
