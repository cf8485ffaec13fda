#include "recompute.hpp"

#include "../autodiff/graph/add_node.hpp"
#include "../ops/control/block.hpp"

namespace symgrad {

Outputs recompute(const std::function<Outputs(const Outputs&)>& block, const Inputs& inputs) {
  using detail::Handles;
  const Graph graph = inputs.graph();
  const Outputs values = inputs.outputs();
  const Location location = detail::current_location();
  const detail::Closure closure = [&] {
    detail::BodyBuilder builder(graph, detail::BodyBuilder::Takes::everything);
    const Outputs results = block(values);
    detail::set_current_location(location);
    return builder.finish({}, results);
  }();
  if (closure.captures.empty()) return detail::InlinedBody(graph, *closure.body, {}).results();
  std::vector<DType> dtypes;
  for (const detail::Value result : closure.body->results) dtypes.push_back(result.type().dtype);
  detail::NodeSpec spec = {.op = &detail::recompute_op(),
                           .attrs = {{"body", detail::BodyPointer(closure.body)}, {"Tout", dtypes}},
                           .controls = closure.controls};
  for (const Output& capture : closure.captures) spec.inputs.push_back(Handles::value(capture));
  return Handles::wrap(Handles::graph(graph), add_node(Handles::graph(graph), std::move(spec)));
}

}  // namespace symgrad
