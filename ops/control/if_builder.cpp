#include "if_builder.hpp"

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../array/join.hpp"

namespace symgrad::detail {

IfBuilder::IfBuilder(const Output& predicate) : predicate_(predicate), location_(current_location()) {
  if (predicate.dtype() != DType::boolean || predicate.shape().rank() != 0) {
    fail("the predicate of cond must be a bool scalar, not {}", to_string(predicate));
  }
}

Outputs IfBuilder::build(bool taken, const std::function<Outputs()>& branch) {
  BodyBuilder builder(predicate_.graph(), BodyBuilder::Takes::everything);
  const Outputs results = branch();
  set_current_location(location_);
  const Closure closure = builder.finish(captures_, results);
  if (const std::shared_ptr<Body>& other = bodies_[taken ? 0 : 1]) {
    for (std::size_t i = captures_.size(); i < closure.captures.size(); ++i) {
      other->arguments.push_back(add_argument(*other->graph, type_of(closure.captures[i])));
    }
  }
  bodies_[taken ? 1 : 0] = closure.body;
  captures_ = closure.captures;
  controls_.insert(controls_.end(), closure.controls.begin(), closure.controls.end());
  return Handles::wrap(*closure.body->graph, closure.body->results);
}

Outputs IfBuilder::finish(const Outputs& then, const Outputs& otherwise) {
  if (then.size() != otherwise.size()) {
    fail("the branches give different numbers of values ({} and {})", then.size(), otherwise.size());
  }
  std::vector<std::int64_t> open;
  Outputs then_extents;
  Outputs other_extents;
  for (int i = 0; i < std::ssize(then); ++i) {
    const ValueType& a = type_of(then[i]);
    const ValueType& b = type_of(otherwise[i]);
    if (a.dtype != b.dtype || a.shape.size() != b.shape.size()) {
      fail("the branches disagree on value {}: it is {} and {}", i, describe(a.dtype, then[i].shape()),
           describe(b.dtype, otherwise[i].shape()));
    }
    for (int axis = 0; axis < a.shape.size(); ++axis) {
      if (a.shape[axis] == b.shape[axis]) continue;
      open.insert(open.end(), {i, axis});
      then_extents.push_back(dim(then[i], axis));
      other_extents.push_back(dim(otherwise[i], axis));
    }
  }
  if (then.empty()) return {};
  const Input none = std::vector<std::int64_t>();
  if (open.empty()) return add_if(then, otherwise, none, {});
  return add_if(then, otherwise, add_if({stack(then_extents)}, {stack(other_extents)}, none, {})[0], std::move(open));
}

Outputs IfBuilder::add_if(const Outputs& then, const Outputs& otherwise, const Input& extents,
                          std::vector<std::int64_t> open) {
  const auto with_results = [](const Body& body, const Outputs& results) {
    Body made = {body.graph, body.arguments, {}};
    for (const Output& result : results) made.results.push_back(Handles::value(result));
    return std::make_shared<const Body>(std::move(made));
  };
  std::vector<DType> dtypes;
  for (const Output& result : then) dtypes.push_back(result.dtype());
  NodeSpec spec = {.op = &if_op(),
                   .inputs = {Handles::value(predicate_), Handles::value(extents.output_in(predicate_.graph()))},
                   .attrs = {{"then_branch", with_results(*bodies_[1], then)},
                             {"else_branch", with_results(*bodies_[0], otherwise)},
                             {"Tout", dtypes},
                             {"open", std::move(open)}},
                   .controls = controls_};
  for (const Output& capture : captures_) spec.inputs.push_back(Handles::value(capture));
  set_current_location(location_);
  GraphData& graph = Handles::graph(predicate_);
  return Handles::wrap(graph, add_node(graph, std::move(spec)));
}

}  // namespace symgrad::detail
