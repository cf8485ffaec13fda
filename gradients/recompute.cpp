#include "recompute.hpp"

#include "../autodiff/graph/add_node.hpp"
#include "../ops/control/block.hpp"
#include "block_effects.hpp"

namespace symgrad {
namespace {

Outputs recomputed(const Graph& graph, const detail::Closure& closure) {
  using detail::Handles;
  if (closure.captures.empty()) return detail::InlinedBody(graph, *closure.body, {}).results();
  std::vector<DType> dtypes;
  for (const detail::Value result : closure.body->results) dtypes.push_back(result.type().dtype);
  detail::NodeSpec spec = {.op = &detail::recompute_op(),
                           .attrs = {{"body", detail::BodyPointer(closure.body)}, {"Tout", dtypes}},
                           .controls = closure.controls};
  for (const Output& capture : closure.captures) spec.inputs.push_back(Handles::value(capture));
  return Handles::wrap(Handles::graph(graph), add_node(Handles::graph(graph), std::move(spec)));
}

}  // namespace

Outputs recompute(const std::function<Outputs(const Outputs&)>& block, const Inputs& inputs) {
  const Graph graph = inputs.graph();
  const Outputs values = inputs.outputs();
  const Location location = detail::current_location();
  detail::BlockEffects effects(graph);
  const detail::Closure closure = [&] {
    detail::BodyBuilder builder(graph, detail::BodyBuilder::Takes::everything);
    const Outputs results = block(values);
    detail::set_current_location(location);
    return effects.finish(builder, results);
  }();
  return effects.attach_to(recomputed(graph, closure));
}

}  // namespace symgrad
