#include "variant.hpp"

#include <algorithm>
#include <ranges>

#include "../compiler/compile.hpp"
#include "../executor/evaluate.hpp"
#include "../graph/core_ops.hpp"
#include "../graph/forms.hpp"
#include "inspect/guards.hpp"
#include "inspect/probes.hpp"

namespace symgrad::detail {
namespace {

std::shared_ptr<const Plan> compile_with_checks(Program program, const Request& request,
                                                const SessionOptions& options) {
  const bool has_probed_bodies = add_probes(program, request);
  if (options.check_numerics && !request.replays) program = add_guards(program);
  return compile(std::move(program), options_for_run(options.optimize && !has_probed_bodies));
}

// Removes the counter of random runs from `uses`, and returns its use, if it has one.
std::optional<VariableUse> take_run_counter(const GraphData& graph, std::vector<VariableUse>& uses) {
  const auto found = std::ranges::find(uses, graph.run_counter, &VariableUse::node);
  if (found == uses.end()) return {};
  if (found->is_written) fail("a run cannot write \"{}\"; use Session::write", found->node->name);
  const VariableUse counter = *found;
  uses.erase(found);
  return counter;
}

std::vector<bool> find_certain_results(const Plan& plan) {
  std::vector<bool> is_certain(plan.program.results.size());
  const auto never_fails = [&](int step) { return !plan.steps[step].commits && !may_fail(*plan.steps[step].node); };
  for (const Plan::Level& level : plan.segments.back().levels | std::views::reverse) {
    auto steps = level | std::views::join;
    if (!std::ranges::all_of(steps, never_fails)) break;
    for (const int step : steps) {
      for (const Value output : values_of(plan.program.graph->nodes[step])) {
        if (const int result = plan.values[plan.numbers(output)].result; result >= 0) is_certain[result] = true;
      }
    }
  }
  return is_certain;
}

// The constants that folding made count too. The others belong to the user's graph.
std::int64_t rough_bytes(GraphData& graph) {
  constexpr std::int64_t bytes_per_node = 1024;
  std::int64_t bytes = 0;
  for (NodeData& node : graph.nodes) {
    const Tensor* constant = constant_of({&node});
    bytes += bytes_per_node + (constant != nullptr && node.origin->op != &constant_op() ? byte_size(*constant) : 0);
  }
  return bytes;
}

}  // namespace

Variant compile_variant(SessionState& session, const Request& request, const FeedPattern& pattern) {
  Pruned pruned = program_for(request, pattern.types_of(request.feeds), session.options.optimize);
  Variant variant = {.pattern = pattern, .variables = list_variable_uses(session, pruned)};
  variant.plan = compile_with_checks(std::move(pruned.program), request, session.options);
  note_reads_and_writes(*variant.plan, variant.variables);
  variant.run_counter = take_run_counter(session.graph, variant.variables);
  variant.writes = !variant.plan->program.commits.empty();
  variant.is_certain = find_certain_results(*variant.plan);
  variant.bytes = rough_bytes(*variant.plan->program.graph);
  return variant;
}

}  // namespace symgrad::detail
