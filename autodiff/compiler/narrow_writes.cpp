#include "narrow_writes.hpp"

#include <unordered_set>

#include "copy_ops.hpp"
#include "overwrite.hpp"
#include "rewriter.hpp"

namespace symgrad::detail {

bool can_narrow_write(const NodeData& node) {
  if (node.op != &assign_op()) return false;
  const NodeData& change = *node.inputs[1].node;
  return change.op->engine->as_write != nullptr && change.inputs[0] == node.inputs[0] && may_overwrite(change);
}

Program narrow_writes(const Program& program) {
  Rewriter rewriter(program);
  std::unordered_set<const NodeData*> changes;
  for (const NodeData* node : rewriter.nodes()) {
    if (can_narrow_write(*node)) changes.insert(node->inputs[1].node);
  }
  for (NodeData* node : rewriter.nodes()) {
    rewriter.target().origin = node->origin;
    const Node copy = Handles::wrap(rewriter.target(), rewriter.keep(*node));
    if (changes.contains(node)) rewriter.replace({node}, Handles::value(node->op->engine->as_write(copy)));
    if (can_narrow_write(*node)) rewriter.replace({node}, rewriter[node->inputs[1]]);
  }
  return rewriter.finish();
}

}  // namespace symgrad::detail
