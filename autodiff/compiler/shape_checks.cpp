#include "shape_checks.hpp"

#include <algorithm>
#include <ranges>

namespace symgrad::detail {

std::optional<Body> find_shape_checks(const Program& program) {
  std::vector<bool> is_computed(program.graph->nodes.size());
  for (const Value result : program.results) is_computed[result.node->id] = true;
  for (const Value kept : program.kept) is_computed[kept.node->id] = true;
  for (const Program::Commit& commit : program.commits) is_computed[commit.value.node->id] = true;
  const auto has_symbols = [](Value value) { return !std::ranges::all_of(value.type().shape, &Extent::is_known); };
  Body checks = {program.graph, program.arguments, {}};
  for (NodeData& node : program.graph->nodes | std::views::reverse) {
    for (int i = 0; is_computed[node.id] && i < node.input_count(); ++i) {
      if (node.reads_data(i)) is_computed[node.inputs[i].node->id] = true;
    }
    if (is_computed[node.id] || node.inputs.empty() || node.outputs.empty() || node.op->shape_only_inputs != 0)
      continue;
    if (std::ranges::any_of(node.inputs, has_symbols) || std::ranges::any_of(values_of(node), has_symbols)) {
      checks.results.push_back({&node});
    }
  }
  return checks.results.empty() ? std::nullopt : std::optional(checks);
}

}  // namespace symgrad::detail
