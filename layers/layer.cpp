#include "layer.hpp"

#include "../autodiff/graph/add_node.hpp"
#include "../ops/elementwise/elementwise.hpp"

namespace symgrad::layers {

Layer::Layer(std::string name, Location location)
    : name_(std::move(name)), variables_(std::make_shared<std::vector<std::pair<std::string, Variable>>>()) {
  detail::set_current_location(location);
  detail::require_valid_name(name_);
}

void Layer::set_weight_options(const WeightOptions& options) {
  if (options.variable_dtype && !is_float(*options.variable_dtype))
    detail::fail("layer \"{}\": variable_dtype must be a float, not {}", name_, to_string(*options.variable_dtype));
  weight_options_ = options;
}

std::vector<Variable> Layer::variables() const {
  std::vector<Variable> all;
  for (const auto& [name, variable] : *variables_) all.push_back(variable);
  return all;
}

Variable Layer::variable(std::string_view name, Location location) const {
  for (const auto& [known, variable] : *variables_) {
    if (known == name) return variable;
  }
  detail::set_current_location(location);
  detail::fail<NotFound>("layer \"{}\" has no variable \"{}\"{}", name_, name,
                         variables_->empty() ? "; it makes them when it is first called" : "");
}

Graph::NameScope Layer::enter(const Input& x, int least_rank, int most_rank) const {
  detail::set_current_location(x.location());
  const Output value = x.output();
  if (const int rank = value.shape().rank(); rank < least_rank || rank > most_rank) {
    detail::fail("layer \"{}\" needs an input of rank {}{}, not {}", name_, least_rank,
                 least_rank == most_rank ? "" : " or more", to_string(value));
  }
  return value.graph().scope(name_);
}

std::int64_t Layer::width_of(const Output& x) const {
  if (!is_float(x.dtype()) || x.shape().rank() == 0 || x.shape()[-1] == any)
    detail::fail("layer \"{}\" needs floats whose last extent is known, not {}", name_, to_string(x));
  return x.shape()[-1];
}

Variable Layer::weight(Graph graph, const std::string& name, DType dtype, const Shape& shape,
                       const Initializer& initializer, VariableOptions options) const {
  for (const auto& [known, variable] : *variables_) {
    if (known != name) continue;
    detail::require_in_graph(Output(variable), detail::Handles::graph(graph));
    if (variable.dtype() == dtype && variable.shape() == shape) return variable;
    detail::fail("layer \"{}\" shares {} between its calls, but this input needs {}", name_, to_string(variable),
                 detail::describe(dtype, shape));
  }
  options.trainable = options.trainable && weight_options_.trainable;
  return variables_->emplace_back(name, graph.variable(name, dtype, shape, initializer, options)).second;
}

Output Layer::weight_for(const Output& x, const std::string& name, const Shape& shape,
                         const Initializer& initializer) const {
  const DType stored = weight_options_.variable_dtype.value_or(x.dtype());
  return cast(weight(x.graph(), name, stored, shape, initializer), x.dtype());
}

void Layer::require_positive(const char* field, std::int64_t value) const {
  if (value <= 0) detail::fail("layer \"{}\": {} must be above 0, not {}", name_, field, value);
}

}  // namespace symgrad::layers
