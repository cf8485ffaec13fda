#include "scopes.hpp"

#include <map>

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"
#include "state.hpp"

namespace symgrad::detail {
namespace {

std::string_view without_last_slash(std::string_view scope) {
  return scope.ends_with('/') ? scope.substr(0, scope.size() - 1) : scope;
}

bool is_under(std::string_view name, std::string_view scope) {
  return scope.empty() || name == scope || (name.starts_with(scope) && name[scope.size()] == '/');
}

Output moved_towards(const Variable& target, const Variable& source, double rate) {
  if (rate == 1 || !is_float(target.dtype())) return cast(source, target.dtype());
  const Output old = widened(target);
  return cast(old + rate * (widened(source) - old), target.dtype());
}

bool can_copy(const Variable& source, const Variable& target) {
  return arithmetic_dtype(source.dtype()) == arithmetic_dtype(target.dtype()) && source.shape() == target.shape();
}

}  // namespace

std::vector<Variable> variables_of_scope(const Graph& graph, std::string_view scope, Location location) {
  set_current_location(location);
  std::vector<Variable> variables = graph.variables();
  std::erase_if(variables, [&](const Variable& variable) {
    const StateRole& role = Handles::graph(graph).variables[Handles::node(variable).variable].role;
    return !role.owner.empty() || !is_under(variable.name(), without_last_slash(scope));
  });
  if (variables.empty()) {
    fail<NotFound>("no variable is under the scope \"{}\"; a layer makes its own when it is first called", scope);
  }
  return variables;
}

Operation copy_of_scope(const Graph& graph, std::string_view from, std::string_view to,
                        const CopyVariablesOptions& options, Location location) {
  set_current_location(location);
  from = without_last_slash(from);
  to = without_last_slash(to);
  if (!(options.rate >= 0 && options.rate <= 1)) fail("copy_variables: rate must be in [0, 1], not {}", options.rate);
  if (is_under(from, to) || is_under(to, from)) fail("copy_variables: the scopes \"{}\" and \"{}\" overlap", from, to);
  std::map<std::string, Variable> sources;
  for (const Variable& source : variables_of_scope(graph, from, location)) {
    sources.emplace(source.name().substr(from.size()), source);
  }
  std::vector<std::pair<Variable, Variable>> pairs;
  std::string faults;
  for (const Variable& target : variables_of_scope(graph, to, location)) {
    const std::string suffix = target.name().substr(to.size());
    const auto source = sources.extract(suffix);
    if (source.empty()) {
      faults += fmt::format("\n  \"{}\" has no source \"{}{}\"", target.name(), from, suffix);
    } else if (!can_copy(source.mapped(), target)) {
      faults += fmt::format("\n  {} does not fit {}", to_string(source.mapped()), to_string(target));
    } else {
      pairs.emplace_back(target, source.mapped());
    }
  }
  for (const auto& [suffix, source] : sources) {
    faults += fmt::format("\n  \"{}\" has no target \"{}{}\"", source.name(), to, suffix);
  }
  if (!faults.empty()) fail("copy_variables: the variables of \"{}\" and \"{}\" do not pair{}", from, to, faults);
  std::vector<Operation> writes;
  writes.reserve(pairs.size());
  for (const auto& [target, source] : pairs) {
    writes.emplace_back(assign(target, moved_towards(target, source, options.rate)));
  }
  return group(writes, "copy_variables");
}

}  // namespace symgrad::detail
