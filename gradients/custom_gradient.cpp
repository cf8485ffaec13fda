#include "custom_gradient.hpp"

#include <algorithm>

#include "../ops/array/join.hpp"
#include "../ops/control/block.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "backpropagate.hpp"

namespace symgrad {
namespace {

// Splits the node's single output, or its cotangent, into one value for each of the user's results.
using TakeApart = std::function<Outputs(const Output&)>;

// The stand-in node behind the GradientContext of a user's rule. Its inputs are `xs` and then `ys`, which give its
// outputs their shapes. Those outputs are substituted, so the node never enters the rule's body.
const OpDef& rule_subject_op() {
  const auto infer = [](InferContext& c) {
    for (int i = 0; i < c.outputs(); ++i) c.set(i, c.shape(c.inputs() - c.outputs() + i));
  };
  static const OpDef op = {.name = "CustomGradientResults",
                           .signature = "inputs: list(Tin) -> outputs: list(Tout)",
                           .attrs = {required_attr<std::vector<DType>>("Tout")},
                           .infer = infer,
                           .gradient = [](GradientContext&) {}};
  return op;
}

Outputs rule_subject(Outputs xs, const Outputs& ys) {
  std::vector<DType> dtypes;
  for (const Output& y : ys) dtypes.push_back(xs.emplace_back(y).dtype());
  return apply_op(rule_subject_op(), xs, {{"Tout", dtypes}});
}

// The rule becomes a body, so that the node still works when a loop or a gradient copies it onto other inputs.
Output with_rule(const Output& value, const Outputs& ys, const TakeApart& take_apart, const Inputs& xs,
                 const GradientFunction& rule) {
  const Location location = detail::current_location();
  if (!rule) detail::fail("the rule of custom_gradient is empty");
  Outputs inputs;
  std::vector<bool> needs;
  for (const Input& x : xs) needs.push_back(is_float(inputs.emplace_back(x.output_in(value.graph())).dtype()));
  detail::FlatGradients flat;
  const detail::Closure closure = [&] {
    detail::BodyBuilder builder(value.graph(), detail::BodyBuilder::Takes::everything);
    const Outputs arguments = {builder.add_argument(detail::type_of(value)),
                               builder.add_argument(detail::type_of(value))};
    const Outputs incoming = take_apart(arguments[0]);
    const Outputs results = take_apart(arguments[1]);
    const Outputs stand_ins = rule_subject(inputs, ys);
    for (std::size_t i = 0; i < ys.size(); ++i) builder.substitute(stand_ins[i], results[i]);
    GradientContext context(stand_ins[0].node(), {incoming.begin(), incoming.end()}, needs,
                            detail::registry_or_standard(nullptr));
    rule(context);
    detail::set_current_location(location);
    flat = detail::FlatGradients::from(context.results());
    return builder.finish(arguments, flat.parts);
  }();
  inputs.insert(inputs.end(), closure.captures.begin(), closure.captures.end());
  inputs.push_back(value);
  const Attrs attrs = {{"rule", detail::BodyPointer(closure.body)}, {"counts", flat.counts}};
  return apply_op(detail::custom_gradient_op(), inputs, attrs)[0];
}

}  // namespace

Output custom_gradient(Input y, const Inputs& xs, const GradientFunction& rule) {
  const Output value = y.output();
  return with_rule(value, {value}, [](const Output& whole) { return Outputs{whole}; }, xs, rule);
}

// A CustomGradient node has one output, so the results are flattened and concatenated, and split again after it.
template <int>
Outputs custom_gradients(const Inputs& ys, const Inputs& xs, const GradientFunction& rule) {
  const Outputs values = ys.outputs();
  if (values.empty()) detail::fail("custom_gradients needs at least one result");
  for (const Output& y : values) {
    if (!is_float(y.dtype())) detail::fail("the results of custom_gradients must be floats, unlike {}", to_string(y));
  }
  const DType widest = std::ranges::max(values, {}, [](const Output& y) { return size_of(y.dtype()); }).dtype();
  std::vector<Input> lengths;
  Outputs flattened;
  for (const Output& y : values) {
    flattened.push_back(reshape(cast(y, widest), {lengths.emplace_back(element_count(y))}));
  }
  const auto take_apart = [&](const Output& whole) {
    Outputs parts = split_sizes(whole, lengths, 0);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i] = cast(reshape(parts[i], shape_of(values[i])), values[i].dtype());
    }
    return parts;
  };
  return take_apart(with_rule(concat(flattened, 0), values, take_apart, xs, rule));
}
template Outputs custom_gradients<>(const Inputs&, const Inputs&, const GradientFunction&);

}  // namespace symgrad
