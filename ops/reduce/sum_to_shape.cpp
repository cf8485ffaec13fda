#include "../../autodiff/graph/node_data.hpp"
#include "../array/dims.hpp"
#include "../array/gather.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "gradient_ops.hpp"
#include "reduce.hpp"

namespace symgrad {
namespace detail {
namespace {

void infer_sum_to_shape(InferContext& c) {
  const Extents shape = c.extents(1);
  c.require_broadcast(shape, c.shape(0));
  c.set(0, shape);
}

// Sums over an axis if it was broadcast, which is known only at run time. Its extent e equals `target`, unless `target`
// is 1. Either way it splits into [e - target + 1, target], and the first of those is summed.
Output sum_if_broadcast(const Output& x, int axis, const Output& target) {
  std::vector<Input> extents = dims_of(x);
  extents[axis] = extents[axis] - target + 1;
  extents.insert(extents.begin() + axis + 1, target);
  return reduce_sum(reshape(x, extents), {.axes = {axis}});
}

Outputs expand_sum_to_shape(const Node& node) {
  Output x = node.inputs()[0];
  const Output shape = node.inputs()[1];
  const Extents own = type_of(x).shape;
  const Extents target = type_of(node.outputs()[0]).shape;
  const int leading = own.size() - target.size();
  std::vector<int> summed;
  for (int axis = 0; axis < own.size(); ++axis) {
    const Extent wanted = axis < leading ? 1 : target[axis - leading];
    if (wanted == own[axis] || !wanted.may_be_one() || own[axis] == 1) continue;
    if (wanted == 1) {
      summed.push_back(axis);
    } else {
      x = sum_if_broadcast(x, axis, cast<std::int64_t>(gather(shape, axis - leading)));
    }
  }
  if (!summed.empty()) x = reduce_sum(x, {.axes = summed, .keep_dims = true});
  return {reshape(x, shape)};
}

bool sum_to_shape_rows(RowContext& c) {
  c.split(0);
  c.sum_outputs();
  return c.shape(0).size() > c.output_shape().size() || (!c.shape(0).empty() && c.output_shape()[0] == 1);
}

const OpDef& sum_to_shape_op() {
  static const OpDef op = {.name = "SumToShape",
                           .signature = "input: T, shape: Tidx -> output: T; T: number, Tidx: index",
                           .infer = infer_sum_to_shape,
                           .expand = expand_sum_to_shape,
                           .rows = sum_to_shape_rows};
  return op;
}

}  // namespace

Output sum_like(const Output& x, const Output& like) {
  return type_of(x).shape == type_of(like).shape ? x : sum_to_shape(x, shape_of(like));
}

void add_sum_to_shape_ops(OpTable& ops) { ops.add(sum_to_shape_op()); }

}  // namespace detail

Output sum_to_shape(Input x, const ShapeInput& shape) {
  return apply_op(detail::sum_to_shape_op(), {x, shape.output_in(x.output().graph())})[0];
}

}  // namespace symgrad
