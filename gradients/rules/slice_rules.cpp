// Rules for ops that pick, place or repeat elements. Each is linear, and its gradient is its transpose.
#include "../../autodiff/graph/node_data.hpp"
#include "../../ops/array/dims.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/gradient_ops.hpp"
#include "../../ops/array/join.hpp"
#include "../../ops/array/pad.hpp"
#include "../../ops/array/scatter.hpp"
#include "../../ops/array/scatter_reduce.hpp"
#include "../../ops/array/slice.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../../ops/segment/segment.hpp"
#include "../registry.hpp"
#include "array_rules.hpp"

namespace symgrad::detail {
namespace {

// The rule of an op that is its own transpose.
void same_op_on_gradient(GradientContext& c) {
  Outputs inputs = c.node().inputs();
  inputs[0] = c.grad(0);
  c.set(0, apply_op(c.node().op(), inputs)[0]);
}

void block_gradient(GradientContext& c) {
  const Output before = cast<std::int64_t>(c.input(1));
  // Paddings that only the run can tell would hide the shape of the result.
  if (Handles::node(c.node()).dependence.is_dynamic) {
    const Inputs inputs = {shape_of(c.input(0)), before, before + shape_of(c.output(0)),
                           std::vector<std::int64_t>(c.input(0).shape().rank(), 1), c.grad(0)};
    return c.set(0, apply_op(strided_slice_grad_op(), inputs)[0]);
  }
  c.set(0, pad(c.grad(0), stack({before, shape_of(c.input(0)) - shape_of(c.output(0)) - before}, 1)));
}

void strided_slice_gradient(GradientContext& c) {
  const Output shape = cast(shape_of(c.input(0)), c.input(1).dtype());
  const Inputs inputs = {shape, c.input(1), c.input(2), c.input(3), c.grad(0)};
  c.set(0, apply_op(strided_slice_grad_op(), inputs, Handles::node(c.node()).attrs)[0]);
}

void strided_slice_grad_gradient(GradientContext& c) {
  const Inputs inputs = {c.grad(0), c.input(1), c.input(2), c.input(3)};
  c.set(4, apply_op(strided_slice_op(), inputs, Handles::node(c.node()).attrs)[0]);
}

void pad_gradient(GradientContext& c) {
  const Output shape = shape_of(c.input(0));
  if (c.needs(0)) c.set(0, block(c.grad(0), gather(reshape(c.input(1), {-1}), range(0, 2 * dim(shape, 0), 2)), shape));
  if (c.inputs() < 3 || !c.needs(2)) return;
  const Output is_padding = pad(fill(shape, Input(false).output_in(shape.graph())), c.input(1), true);
  c.set(2, reduce_sum(where(is_padding, c.grad(0), 0)));
}

void gather_nd_gradient(GradientContext& c) {
  const Output params = c.input(0);
  const Output indices = c.input(1);
  if (indices.shape()[-1] != 1) return c.set(0, scatter_nd(indices, c.grad(0), shape_of(params)));
  std::vector<Input> extents = dims_of(params);
  extents[0] = product_of(dims_of(indices));
  c.set(0, IndexedSlices{reshape(c.grad(0), extents), reshape(indices, {extents[0]}), shape_of(params)});
}

void scatter_update_gradient(GradientContext& c) {
  const Output indices = c.input(1);
  if (c.needs(2)) {
    const Output slices = gather_nd(c.grad(0), indices);
    const bool is_one_place =
        product(type_of(indices).shape) == type_of(indices).shape.back() && indices.shape()[-1] > 0;
    c.set(2, is_one_place ? slices : only_where(is_last_update(indices, shape_of(c.input(0))), slices));
  }
  if (c.needs(0)) c.set(0, scatter_update(c.grad(0), indices, zeros_like(c.input(2))));
}

void scatter_add_gradient(GradientContext& c) {
  c.set(0, c.grad(0));
  if (c.needs(2)) c.set(2, gather_nd(c.grad(0), c.input(1)));
}

// The element and the updates that equal the result share its gradient.
void scatter_extreme_gradient(GradientContext& c) {
  const Output indices = c.input(1);
  const Output is_kept = cast(equal(c.input(0), c.output(0)), c.input(0).dtype());
  const Output wins = cast(equal(c.input(2), gather_nd(c.output(0), indices)), is_kept.dtype());
  const Output share = c.grad(0) / maximum(scatter_reduce(is_kept, indices, wins, ScatterReduction::add), 1);
  if (c.needs(0)) c.set(0, multiply_no_nan(share, is_kept));
  if (c.needs(2)) c.set(2, multiply_no_nan(gather_nd(share, indices), wins));
}

void resample_gradient(GradientContext& c) {
  const Node node = c.node();
  const Attrs attrs = {{"axis", node.attr<std::int64_t>("axis")}, {"transposed", !node.attr<bool>("transposed")}};
  c.set(0, apply_op(node.op(), {c.grad(0), c.input(1), c.input(2), c.input(3)}, attrs)[0]);
}

void stitch_gradient(GradientContext& c) {
  const int parts = c.inputs() / 2;
  Outputs indices;
  Outputs numbers;
  Output first = Input(0).output_in(c.node().graph(), DType::int64);
  for (int k = 0; k < parts; ++k) {
    indices.push_back(c.input(k));
    numbers.push_back(numbered(first, dims_of(indices[k])));
    first = first + product_of(dims_of(indices[k]));
  }
  const Output winners = dynamic_stitch(indices, numbers);
  for (int k = 0; k < parts; ++k) {
    if (!c.needs(parts + k)) continue;
    c.set(parts + k, only_where(equal(gather(winners, indices[k]), numbers[k]), gather(c.grad(0), indices[k])));
  }
}

void unique_gradient(GradientContext& c) {
  const Output repeats = unsorted_segment_sum(ones_like(c.input(0)), c.output(1), dim(c.output(0), 0));
  c.set(0, gather(c.grad(0) / repeats, c.output(1)));
}

}  // namespace

Output only_where(Output keep, const Output& slices) {
  while (keep.shape().rank() < slices.shape().rank()) keep = expand_dims(keep, -1);
  return where(keep, slices, 0);
}

void add_slice_gradients(GradientRegistry& registry) {
  registry.add("Slice", block_gradient);
  registry.add("StridedSlice", strided_slice_gradient);
  registry.add("StridedSliceGrad", strided_slice_grad_gradient);
  registry.add("ReverseV2", same_op_on_gradient);
  registry.add("MatrixBandPart", same_op_on_gradient);
  registry.add("Pad", pad_gradient);
  registry.add("PadV2", pad_gradient);
  registry.add("Tile", gradient_of_expansion);
  registry.add("OneHot", gradient_of_expansion);
  registry.add("GatherNd", gather_nd_gradient);
  registry.add("ScatterNd", [](GradientContext& c) { c.set(1, gather_nd(c.grad(0), c.input(0))); });
  registry.add("TensorScatterUpdate", scatter_update_gradient);
  registry.add("TensorScatterAdd", scatter_add_gradient);
  registry.add("TensorScatterMul", gradient_of_expansion);
  for (const char* op : {"TensorScatterMax", "TensorScatterMin"}) registry.add(op, scatter_extreme_gradient);
  registry.add("Resample", resample_gradient);
  registry.add("DynamicStitch", stitch_gradient);
  registry.add("Unique", unique_gradient);
  registry.add_non_differentiable("Where");
  registry.add_non_differentiable("IsLastUpdate");
}

}  // namespace symgrad::detail
