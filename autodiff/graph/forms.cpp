#include "forms.hpp"

#include <ranges>

#include "body.hpp"

namespace symgrad::detail {

bool is_map(const NodeData& node) {
  return node.op->engine->map && node.op->engine->map(NodeContext(node)).loop != nullptr;
}

bool is_real_reshape(const NodeData& node) {
  const auto long_axes = std::views::filter([](Extent extent) { return !(extent == 1); });
  return is_reshape(node) &&
         !std::ranges::equal(node.inputs[0].type().shape | long_axes, node.outputs[0].shape | long_axes);
}

bool may_fail(const NodeData& node) {
  const Engine& engine = *node.op->engine;
  if (engine.map) return engine.map(NodeContext(node)).may_fail();
  if (!engine.never_fails || !node.has_body()) return !engine.never_fails && !engine.view && !node.inputs.empty();
  return std::ranges::any_of(get_attr<BodyPointer>(node, "body")->graph->nodes, may_fail);
}

bool is_much_smaller(const ValueType& part, const ValueType& whole) {
  const auto unknowns = [](const ValueType& type) { return std::ranges::count(type.shape, false, &Extent::is_known); };
  const auto known_size = [](const ValueType& type) {
    double size = 1;
    for (const Extent extent : type.shape) size *= extent.is_known() ? static_cast<double>(extent.value()) : 1;
    return size;
  };
  if (product(part.shape) == product(whole.shape)) return false;
  return unknowns(part) < unknowns(whole) || costs::least_whole_to_part * known_size(part) <= known_size(whole);
}

Dims strides_of_totals(const NodeData& node, const Shape& shape) {
  Dims kept = shape.dims();
  for (const Extent axis : node.inputs[1].type().values)
    kept[static_cast<int>(axis.value() + shape.rank()) % shape.rank()] = 1;
  Dims strides = row_major_strides(Shape::of(kept));
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = kept[axis] == 1 ? 0 : strides[axis];
  return strides;
}

}  // namespace symgrad::detail
