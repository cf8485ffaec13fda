#include <algorithm>

#include "../step_forecaster.hpp"
#include "checkpoint.hpp"
#include "checkpoint_file.hpp"
#include "sharded_checkpoint.hpp"

namespace symgrad {
namespace detail {
namespace {

// The run counter is saved with training state, but not in a file of weights alone.
std::vector<Variable> variables_to_save(const Graph& handle, const std::function<bool(const Variable&)>& only) {
  GraphData& graph = Handles::graph(handle);
  std::vector<Variable> chosen = handle.variables();
  if (only) {
    const std::size_t left_out = std::erase_if(chosen, [&](const Variable& variable) { return !only(variable); });
    if (left_out > 0 && chosen.empty()) fail("SaveOptions::only chooses none of the {} variables", left_out);
    const auto is_state = [&](const Variable& variable) {
      return !graph.variables[Handles::node(variable).variable].role.owner.empty();
    };
    if (left_out > 0 && std::ranges::none_of(chosen, is_state)) return chosen;
  }
  if (graph.run_counter != nullptr) chosen.push_back(Handles::wrap_variable(graph, *graph.run_counter));
  return chosen;
}

}  // namespace
}  // namespace detail

void save_checkpoint(const Session& session, const detail::PathArgument& path, const SaveOptions& options) {
  detail::set_current_location(options.forwarded_location.value_or(path.location));
  if (options.dtype && !is_float(*options.dtype)) {
    detail::fail("SaveOptions::dtype must be a float, not {}", to_string(*options.dtype));
  }
  const std::vector<Variable> chosen = detail::variables_to_save(session.graph(), options.only);
  const detail::Snapshot snapshot(session, chosen);
  std::vector<detail::StateValue> values = snapshot.values();
  detail::forecast_steps(session, values, {.computes_directions = false});
  for (detail::StateValue& value : values) {
    if (options.dtype && is_float(value.dtype) && value.role.owner.empty()) value = converted(value, *options.dtype);
  }
  if (!options.max_shard_bytes && !detail::is_index_name(path.path)) return write_checkpoint(path.path, values);
  write_sharded_checkpoint(path.path, values, options.max_shard_bytes.value_or(INT64_MAX));
}

}  // namespace symgrad
