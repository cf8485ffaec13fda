#include "engine.hpp"

#include "node_data.hpp"

namespace symgrad::detail {

EnginePointer::EnginePointer() {
  static const Engine nothing_set;
  engine_ = {std::shared_ptr<void>(), &nothing_set};
}

EnginePointer::EnginePointer(const Engine& engine) : engine_(std::make_shared<const Engine>(engine)) {}

std::optional<RowRule> row_rule_of(const NodeData& node) {
  if (node.dependence.is_dynamic || node.written_variables() > 0) return {};
  RowContext c(node);
  if (!(node.op->engine->map ? elementwise_rows(c) : node.op->rows && node.op->rows(c))) return {};
  return RowRule{std::move(ContextAccess::split_inputs(c)), ContextAccess::first_summed(c),
                 ContextAccess::inner_rows(c)};
}

double distinct_bytes(const Layout& layout) {
  auto bytes = static_cast<double>(size_of(layout.dtype));
  for (int axis = 0; axis < layout.shape.rank(); ++axis) {
    if (layout.strides[axis] != 0) bytes *= static_cast<double>(layout.shape[axis]);
  }
  return bytes;
}

bool elementwise_rows(RowContext& c) {
  for (int i = 0; i < c.inputs(); ++i) {
    if (!c.split_unless_broadcast(i)) return false;
  }
  return splits_any_input(c);
}

}  // namespace symgrad::detail
