#include "variant.hpp"

#include <algorithm>
#include <ranges>

#include "../compiler/chain_writes.hpp"
#include "../compiler/compile.hpp"
#include "../executor/evaluate.hpp"
#include "../graph/core_ops.hpp"
#include "inspect/guards.hpp"
#include "inspect/probes.hpp"

namespace symgrad::detail {
namespace {

/// Finds the use of a variable from its argument in any pass's graph.
class VariableUses {
 public:
  explicit VariableUses(std::vector<VariableUse>& uses) {
    for (VariableUse& use : uses) by_node_[use.node] = &use;
  }

  /// Null for any other value.
  VariableUse* of(const Program& program, Value value) const {
    const auto found = value.node->op == &placeholder_op() ? by_node_.find(value.node->origin) : by_node_.end();
    return found != by_node_.end() && program.arguments[found->second->argument] == value ? found->second : nullptr;
  }

 private:
  std::unordered_map<const NodeData*, VariableUse*> by_node_;
};

void note_reads(const Plan& plan, const VariableUses& uses) {
  for (const Plan::Step& step : plan.steps) {
    const Writes& writes = step.node->op->engine->writes;
    for (int i = 0; i < step.node->input_count(); ++i) {
      VariableUse* use = uses.of(plan.program, step.node->inputs[i]);
      if (use == nullptr || !(step.runs || step.node->dependence.is_dynamic) || !step.node->reads_data(i)) continue;
      const bool is_target = i < step.node->written_variables();
      use->reads_value = use->reads_value || !is_target || writes.kind == Writes::Kind::update;
      use->needs_dense = use->needs_dense || !is_target || writes.first_packed < 0 || i < writes.first_packed;
      use->touches_all = use->touches_all || (is_target && !writes.is_sparse);
    }
  }
}

// In general, a later link of a chain could not tell, before the commit, what the earlier ones leave in packed storage.
bool may_stay_packed(Value last_link) {
  int links = 0;
  bool keeps_other_rows = true;
  for (Value link = last_link; link.node->written_variables() > 0; link = link.node->inputs[link.slot]) {
    ++links;
    keeps_other_rows = keeps_other_rows && link.node->op->engine->writes.keeps_other_rows;
  }
  return links == 1 || keeps_other_rows;
}

std::vector<bool> find_certain_results(const Plan& plan) {
  std::vector<bool> is_certain(plan.program.results.size());
  const auto never_fails = [&](int step) {
    const OpDef& op = *plan.steps[step].node->op;
    return !plan.steps[step].commits && (op.engine->never_fails || op.engine->map || op.engine->view);
  };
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
  auto [program, variables] = prune(request, pattern.types_of(request.feeds));
  chain_writes(program);
  Variant variant = {pattern};
  const int first_variable = static_cast<int>(request.feeds.size());
  for (int i = 0; i < std::ssize(variables); ++i) {
    variant.variables.push_back({variables[i], &session.storage_of(*variables[i]), first_variable + i});
  }
  const VariableUses uses(variant.variables);
  for (const NodeData& node : program.graph->nodes) {
    if (node.op->engine->writes.kind == Writes::Kind::initialize) uses.of(program, node.inputs[0])->initializes = true;
  }
  const bool has_probed_bodies = add_probes(program, request);
  if (session.options.check_numerics && !request.replays) program = add_guards(program);
  variant.plan = compile(std::move(program), options_for_run(session.options.optimize && !has_probed_bodies));

  note_reads(*variant.plan, uses);
  for (const Program::Commit& commit : variant.plan->program.commits) {
    VariableUse& use = variant.variables[commit.argument - first_variable];
    use.is_written = variant.writes = true;
    use.needs_dense = use.needs_dense || !may_stay_packed(commit.value);
  }
  const auto counter = std::ranges::find(variant.variables, session.graph.run_counter, &VariableUse::node);
  if (counter != variant.variables.end()) {
    if (counter->is_written) fail("a run cannot write \"{}\"; use Session::write", counter->node->name);
    variant.run_counter = *counter;
    variant.variables.erase(counter);
  }
  variant.is_certain = find_certain_results(*variant.plan);
  variant.bytes = rough_bytes(*variant.plan->program.graph);
  return variant;
}

}  // namespace symgrad::detail
