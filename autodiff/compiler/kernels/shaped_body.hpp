#pragma once

#include "../../graph/body.hpp"
#include "../../tensor/list.hpp"

namespace symgrad::detail {

/// The types that a body's values have for given arguments.
class ShapedBody {
 public:
  /// Runs the shape rules that the `types` of its arguments may affect. Those must outlive this.
  ShapedBody(const GraphData& graph, std::span<const Value> arguments, std::span<const Operand> types);

  /// Numbers the values from 0.
  int number(Value value) const { return first_[value.node->id] + value.slot; }
  int count() const { return static_cast<int>(types_.size()); }
  const ValueType& type(Value value) const { return *types_[number(value)]; }
  Shape shape(Value value) const { return to_shape(type(value).shape); }
  /// The inputs of a node as its shape rule sees them.
  List<Operand> operands(const NodeData& node) const;

 private:
  List<int> first_;
  List<const ValueType*> types_;
  std::optional<ScratchList<ValueType>> inferred_;
};

/// Runs a view's rule on an input with these strides, and calls `visit(output, offset, strides)` for each output.
template <class Visit>
void for_each_view(const ShapedBody& shapes, NodeData& node, const Dims& strides, const Visit& visit) {
  const List<Operand> operands = shapes.operands(node);
  const Shape shape = shapes.shape(node.inputs[0]);
  std::int64_t position = 0;
  for (int slot = 0; slot < node.output_count(); ++slot) {
    const Shape part = shapes.shape({&node, slot});
    ViewContext view = {NodeContext(node), operands, shape, strides, slot, part, row_major_strides(part), 0, position};
    node.op->engine->view(view);
    visit(slot, view.offset, view.output_strides);
  }
}

}  // namespace symgrad::detail
