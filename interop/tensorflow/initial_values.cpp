// Finds the initializers of a file's variables, which TensorFlow keeps as ordinary assignments.
#include <algorithm>

#include "../../ops/op_table.hpp"
#include "importer.hpp"
#include "resource_ops.hpp"

namespace symgrad::detail {
namespace {

constexpr int disallowed = INT32_MAX;

bool needs_no_feed_or_write(std::string_view op) {
  const auto* resource_op = std::ranges::find(resource_ops, op, &ResourceOp::resource);
  if (resource_op != resource_ops.end()) return standard_ops().find(resource_op->plain)->pure;
  const OpDef* known = standard_ops().find(op);
  return known != nullptr ? known->pure : find_adapter(op) != nullptr;
}

// For each node, the last variable that it reads: -1 for none, and `disallowed` if it cannot be part of an initializer.
std::vector<int> last_variables(const NodeIndex& index) {
  std::vector<int> last(index.size(), disallowed);
  for (const int node : index.order()) {
    last[node] = is_variable(index[node]) ? node : needs_no_feed_or_write(index[node].op()) ? -1 : disallowed;
    for (const Edge input : index.inputs(node)) last[node] = std::max(last[node], last[input.node]);
  }
  return last;
}

}  // namespace

// The assignment "w/Assign" is the initializer of "w". Failing that, it is the first one that a NoOp waits for.
// An initializer may read only variables that come earlier in the file, so that there is no cycle.
std::vector<std::optional<Edge>> find_initial_values(const NodeIndex& index) {
  const std::vector<int> last = last_variables(index);
  std::vector<std::optional<Edge>> values(index.size());
  const auto consider = [&](int node) {
    const std::vector<Edge>& inputs = index.inputs(node);
    if ((index[node].op() != "Assign" && index[node].op() != "AssignVariableOp") || inputs.size() < 2) return;
    const int variable = inputs[0].node;
    if (!is_variable(index[variable]) || values[variable]) return;
    if (inputs[1].slot != Edge::control && last[inputs[1].node] < variable) values[variable] = inputs[1];
  };
  const auto has_own = [&](int variable) { return index.find(index[variable].name() + "/Assign"); };
  for (int node = 0; node < index.size(); ++node) {
    if (last[node] != node) continue;
    if (const std::optional<Edge> own = has_own(node)) consider(own->node);
  }
  for (int node = 0; node < index.size(); ++node) {
    if (index[node].op() != "NoOp") continue;
    for (const Edge input : index.inputs(node)) {
      if (!index.inputs(input.node).empty() && !has_own(index.inputs(input.node)[0].node)) consider(input.node);
    }
  }
  return values;
}

}  // namespace symgrad::detail
