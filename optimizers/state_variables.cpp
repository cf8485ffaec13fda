#include "state_variables.hpp"

#include <algorithm>
#include <unordered_set>

#include "../autodiff/graph/add_node.hpp"
#include "../gradients/gradient_parts.hpp"
#include "../ops/array/shape.hpp"
#include "../ops/elementwise/elementwise.hpp"

namespace symgrad::detail {
namespace {

void check_pair(const GradientAndVariable& pair, const GraphData& graph) {
  const auto& [gradient, variable] = pair;
  const Output values = gradient.is_sparse() ? gradient.slices().values : gradient.dense();
  require_in_graph(Output(variable), graph);
  require_in_graph(values, graph);
  const Shape given = values.shape();
  const Shape wanted = variable.shape();
  bool fits = is_float(values.dtype()) && given.rank() == wanted.rank() &&
              (values.dtype() == variable.dtype() || values.dtype() == arithmetic_dtype(variable.dtype()));
  for (int axis = gradient.is_sparse() ? 1 : 0; fits && axis < given.rank(); ++axis)
    fits = given[axis] == any || given[axis] == wanted[axis];
  if (!fits) fail("{} cannot be the gradient of {}", to_string(values), to_string(variable));
}

}  // namespace

Variable add_state(Graph graph, const std::string& name, DType dtype, const Shape& shape,
                   const Initializer& initializer, StateRole role) {
  GraphData& data = Handles::graph(graph);
  const Graph::NameScope root = Handles::absolute_scope(graph, "");
  Variable made = graph.variable(unused_name(data, name), dtype, shape, initializer, {.trainable = false});
  data.variables[Handles::node(made).variable].role = std::move(role);
  return made;
}

Variable add_slot(const Variable& variable, const std::string& owner, std::string_view slot,
                  const Initializer& initializer) {
  return add_state(variable.graph(), variable.name() + "/" + owner, arithmetic_dtype(variable.dtype()),
                   variable.shape(), initializer, {owner, std::string(slot), variable.name()});
}

Variable add_shaped_slot(const Variable& variable, const std::string& owner, std::string_view slot, DType dtype,
                         const Shape& shape, const Initializer& initializer) {
  return add_state(variable.graph(), fmt::format("{}/{}_{}", variable.name(), owner, slot), dtype, shape, initializer,
                   {owner, std::string(slot), variable.name()});
}

Variable add_master(const Variable& variable, const std::string& owner, const Initializer& initializer) {
  return add_shaped_slot(variable, owner, master_slot, DType::float32, variable.shape(), initializer);
}

std::vector<GradientAndVariable> with_wide_gradients(std::vector<GradientAndVariable> pairs) {
  for (auto& [gradient, variable] : pairs) gradient = cast_gradient(gradient, arithmetic_dtype(variable.dtype()));
  return pairs;
}

std::vector<Variable> sorted_by_name(std::vector<Variable> variables) {
  std::ranges::sort(variables, {}, [](const Variable& variable) { return variable.name() + ":0"; });
  return variables;
}

Graph checked_graph_of(const std::vector<GradientAndVariable>& pairs) {
  if (pairs.empty()) fail("no gradients provided for any variable: the loss depends on none of them");
  Graph graph = pairs[0].variable.graph();
  std::unordered_set<Variable> seen;
  for (const GradientAndVariable& pair : pairs) {
    check_pair(pair, Handles::graph(graph));
    if (!seen.insert(pair.variable).second) fail("variable \"{}\" is listed twice", pair.variable.name());
  }
  return graph;
}

// `merged` skips indices that are already sorted, and with that their range check. If they were checked against another
// extent than the variable's, adding 0 hides that they are sorted, so that they are checked again.
IndexedSlices distinct_rows(const Gradient& gradient, const Variable& variable) {
  const auto [values, indices, dense_shape] = gradient.slices();
  const Node source = indices.node();
  const SortedIndices sorted = source.op().engine->sorted_indices;
  const bool is_checked = sorted.output != indices.slot() ||
                          type_of(source.inputs()[sorted.limit]).values == std::vector<Extent>{variable.shape()[0]};
  const Output unchecked = is_checked ? indices : indices + 0;
  return Gradient(IndexedSlices{values, unchecked, shape_of(variable)}).merged().slices();
}

}  // namespace symgrad::detail
