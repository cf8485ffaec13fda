#include "traced_function.hpp"

#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/reliance.hpp"
#include "../../ops/elementwise/check.hpp"

namespace symgrad::detail {

TracedFunction::TracedFunction(const std::function<Output(const Outputs&)>& function, const Outputs& models) {
  const Location location = current_location();
  GraphData& graph = Handles::graph(models[0]);
  const auto first_node = std::ssize(graph.nodes);
  BodyBuilder builder(models[0].graph());
  Outputs arguments;
  for (const Output& model : models) {
    rely_in_body(graph, Handles::value(model));
    arguments.push_back(builder.add_argument({model.dtype(), type_of(model).shape}));
  }
  const Output result = function(arguments);
  set_current_location(location);
  closure_ = builder.finish(arguments, {result});
  for (std::size_t i = 0; i < closure_.captures.size(); ++i) {
    const Value capture = Handles::value(closure_.captures[i]);
    if (!is_float(capture.type().dtype) || (capture.node->id >= first_node && constant_of(capture) != nullptr))
      continue;
    parameters_.push_back(closure_.captures[i]);
    places_.push_back(models.size() + i);
  }
}

void TracedFunction::require_result_like(const Output& model, std::string_view requirement) const {
  const ValueType& result = closure_.body->results[0].type();
  const Shape shape = to_shape(result.shape);
  if (result.dtype == model.dtype() && may_be_equal(shape, model.shape())) return;
  fail("{}, {}, but is {}", requirement, describe(model.dtype(), model.shape()), describe(result.dtype, shape));
}

bool TracedFunction::is_elementwise() const {
  const Body& body = *closure_.body;
  std::vector<bool> reads_argument(body.graph->nodes.size());
  reads_argument[body.arguments[0].node->id] = true;
  for (const NodeData& node : body.graph->nodes) {
    for (int i = 0; i < node.input_count(); ++i) {
      if (node.reads_data(i) && reads_argument[node.inputs[i].node->id]) reads_argument[node.id] = true;
    }
    const bool keeps_elements_apart = node.inputs.empty() || node.op->engine->map || node.op == &identity_op();
    if (reads_argument[node.id] && !keeps_elements_apart) return false;
  }
  return true;
}

Output TracedFunction::with(const Outputs& parameters, Outputs arguments) const {
  arguments.insert(arguments.end(), closure_.captures.begin(), closure_.captures.end());
  for (std::size_t i = 0; i < places_.size(); ++i) arguments[places_[i]] = parameters[i];
  return InlinedBody(arguments[0].graph(), *closure_.body, arguments).results()[0];
}

Output shaped_like(const Output& result, const Output& model, std::string_view requirement) {
  if (type_of(result).shape == type_of(model).shape) return result;
  const Graph::NameScope scope = model.graph().scope(requirement);
  return with_checked_shape(result, shape_of(model));
}

}  // namespace symgrad::detail
