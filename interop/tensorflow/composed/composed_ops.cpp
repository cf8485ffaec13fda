#include "composed_ops.hpp"

#include <algorithm>

namespace symgrad::detail {

const ComposedOp* find_composed_op(std::string_view op) {
  for (const std::span<const ComposedOp> family : {batch_norm_ops(), image_ops(), small_ops(), list_ops()}) {
    if (const auto found = std::ranges::find(family, op, &ComposedOp::name); found != family.end()) return &*found;
  }
  return nullptr;
}

NodeData& import_composed(Importer& importer, PendingNode& node) {
  const ComposedOp& op = *find_composed_op(node.def.op());
  if (op.inputs != ComposedOp::any_count) importer.require_inputs(node, op.inputs);
  return importer.add_as_outputs(node, [&](const Outputs& inputs) { return op.build(node.def, inputs); });
}

}  // namespace symgrad::detail
