// The shape to which two shapes broadcast.
#include "../../../autodiff/graph/node_data.hpp"
#include "../../elementwise/elementwise.hpp"
#include "../../op_table.hpp"
#include "../shape.hpp"
#include "imported.hpp"

namespace symgrad::detail {
namespace {

void infer_broadcast_args(InferContext& c) {
  const Extents shape = c.broadcast(c.extents(0), c.extents(1));
  c.set(0, {shape.size()});
  c.set_values(0, [&](int axis) { return shape[axis]; });
}

// Only the shape of the difference is used, so the subtraction never runs.
Outputs expand_broadcast_args(const Node& node) {
  const Outputs shapes = node.inputs();
  const Output zero = Input(0).output_in(node.graph(), DType::float32);
  return {cast(shape_of(broadcast_to(zero, shapes[0]) - broadcast_to(zero, shapes[1])), shapes[0].dtype())};
}

}  // namespace

const OpDef& broadcast_args_op() {
  static const OpDef op = {.name = "BroadcastArgs",
                           .signature = "s0: T, s1: T -> r0: T; T: index",
                           .infer = infer_broadcast_args,
                           .expand = expand_broadcast_args};
  return op;
}

void add_broadcast_args_ops(OpTable& ops) { ops.add(broadcast_args_op()); }

}  // namespace symgrad::detail
