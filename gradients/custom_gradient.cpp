#include "custom_gradient.hpp"

#include "../ops/control/block.hpp"
#include "backpropagate.hpp"

namespace symgrad {

// The rule becomes a body, so that the node still works when a loop or a gradient copies it onto other inputs.
Output custom_gradient(Input y, const Inputs& xs, const GradientFunction& rule) {
  const Output value = y.output();
  const Location location = detail::current_location();
  if (!rule) detail::fail("the rule of custom_gradient is empty");
  Outputs inputs;
  std::vector<bool> needs;
  for (const Input& x : xs) needs.push_back(is_float(inputs.emplace_back(x.output_in(value.graph())).dtype()));
  inputs.push_back(value);
  detail::FlatGradients flat;
  const detail::Closure closure = [&] {
    detail::BodyBuilder builder(value.graph(), detail::BodyBuilder::Takes::everything);
    const Outputs arguments = {builder.add_argument(detail::type_of(value)),
                               builder.add_argument(detail::type_of(value))};
    const Output stand_in = apply_op(detail::custom_gradient_op(), inputs)[0];
    builder.substitute(stand_in, arguments[1]);
    GradientContext context(stand_in.node(), {Gradient(arguments[0])}, needs, detail::registry_or_standard(nullptr));
    rule(context);
    detail::set_current_location(location);
    flat = detail::FlatGradients::from(context.results());
    return builder.finish(arguments, flat.parts);
  }();
  inputs.insert(inputs.end() - 1, closure.captures.begin(), closure.captures.end());
  const Attrs attrs = {{"rule", detail::BodyPointer(closure.body)}, {"counts", flat.counts}};
  return apply_op(detail::custom_gradient_op(), inputs, attrs)[0];
}

}  // namespace symgrad
