#include "chain_writes.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace symgrad::detail {
namespace {

// True if the new value is computed from the variable, but not from the write that it replaces.
bool discards(const NodeData& write, Value variable, Value previous) {
  std::vector<Value> pending(write.inputs.begin() + write.written_variables(), write.inputs.end());
  std::unordered_set<const NodeData*> seen;
  bool reads_variable = false;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (value == previous) return false;
    reads_variable = reads_variable || value == variable;
    if (!seen.insert(value.node).second) continue;
    for (int i = 0; i < value.node->input_count(); ++i) {
      if (value.node->reads_data(i)) pending.push_back(value.node->inputs[i]);
    }
  }
  return reads_variable;
}

void check_link(const NodeData& write, Value variable, Value previous) {
  const Writes::Kind kind = write.op->engine->writes.kind;
  if (kind == Writes::Kind::update) return;
  const std::string earlier = located(previous.node->location, describe(*previous.node));
  if (kind == Writes::Kind::initialize)
    throw_for_node(write, fmt::format("input is already initialized by {}", earlier));
  if (!discards(write, variable, previous)) return;
  throw_for_node(write,
                 fmt::format("its value comes from \"{}\" as it was before the run, so it would discard the write "
                             "of {}. Read the variable with value_after(variable, operation)",
                             variable.node->origin->name, earlier));
}

}  // namespace

void chain_writes(Program& program) {
  std::unordered_map<Value, Value, ValueHash> last_link;
  for (NodeData& node : program.graph->nodes) {
    for (int i = 0; i < node.written_variables(); ++i) {
      const Value variable = node.inputs[i];
      if (const auto previous = last_link.find(variable); previous != last_link.end()) {
        check_link(node, variable, previous->second);
        node.inputs[i] = previous->second;
      }
      last_link[variable] = {&node, i};
    }
  }
  std::erase_if(program.kept, [](Value value) { return value.node->written_variables() > 0; });
  for (int argument = 0; argument < std::ssize(program.arguments); ++argument) {
    const auto link = last_link.find(program.arguments[argument]);
    if (link != last_link.end()) program.commits.push_back({argument, link->second});
  }
}

}  // namespace symgrad::detail
