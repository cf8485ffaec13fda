#include "variable_uses.hpp"

#include <unordered_map>

#include "../graph/core_ops.hpp"

namespace symgrad::detail {
namespace {

/// Finds the use of a variable from its argument in any pass's graph.
class UsesByArgument {
 public:
  explicit UsesByArgument(std::vector<VariableUse>& uses) {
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

void note_reads(const Plan& plan, const UsesByArgument& uses) {
  for (const Plan::Step& step : plan.steps) {
    const Writes& writes = step.node->op->engine->writes;
    for (int i = 0; i < step.node->input_count(); ++i) {
      VariableUse* use = uses.of(plan.program, step.node->inputs[i]);
      if (use == nullptr || !(step.runs || step.node->dependence.is_dynamic) || !step.node->reads_data(i)) continue;
      const bool is_target = i < step.node->written_variables();
      use->reads_value = use->reads_value || !is_target || writes.kind == Writes::Kind::update;
      use->needs_dense = use->needs_dense || !is_target || writes.first_packed < 0 || i < writes.first_packed;
      const bool is_in_place = i == 0 && plan.program.overwrites(*step.node);
      use->touches_all = use->touches_all || (is_target && !writes.is_sparse && !is_in_place);
      use->is_changed_early = use->is_changed_early || is_in_place;
    }
  }
}

// Of several writes to one variable, a later one cannot in general tell, before the commit, which packed rows the
// earlier ones will store.
bool may_stay_packed(Value last_link) {
  int links = 0;
  bool keeps_other_rows = true;
  for (Value link = last_link; link.node->written_variables() > 0; link = link.node->inputs[link.slot]) {
    ++links;
    keeps_other_rows = keeps_other_rows && link.node->op->engine->writes.keeps_other_rows;
  }
  return links == 1 || keeps_other_rows;
}

}  // namespace

std::vector<VariableUse> list_variable_uses(SessionState& session, const Pruned& pruned) {
  const auto& [program, variables] = pruned;
  std::vector<VariableUse> uses;
  int argument = static_cast<int>(program.arguments.size() - variables.size());
  for (const NodeData* variable : variables) uses.push_back({variable, &session.storage_of(*variable), argument++});
  const UsesByArgument by_argument(uses);
  for (const NodeData& node : program.graph->nodes) {
    if (node.op->engine->writes.kind != Writes::Kind::initialize) continue;
    by_argument.of(program, node.inputs[0])->initializes = true;
  }
  return uses;
}

void note_reads_and_writes(const Plan& plan, std::vector<VariableUse>& uses) {
  note_reads(plan, UsesByArgument(uses));
  for (const Program::Commit& commit : plan.program.commits) {
    VariableUse& use = uses[commit.argument - uses.front().argument];
    use.is_written = true;
    use.needs_dense = use.needs_dense || !may_stay_packed(commit.value);
  }
}

}  // namespace symgrad::detail
