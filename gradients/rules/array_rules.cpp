#include "array_rules.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../../ops/array/dims.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/join.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/order/scatter_in_lines.hpp"
#include "../../ops/reduce/gradient_ops.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../../ops/segment/segment.hpp"
#include "../../ops/state/state.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

int axis_from(const GradientContext& c, int axis_input, int value_input) {
  return fixed_axes(c.input(axis_input), c.input(value_input).shape().rank())[0];
}

Outputs all_grads(const GradientContext& c) {
  Outputs grads;
  for (int i = 0; i < c.outputs(); ++i) grads.push_back(c.grad(i));
  return grads;
}

void set_each(GradientContext& c, const Outputs& grads) {
  for (int i = 0; i < std::ssize(grads); ++i) c.set(i, grads[i]);
}

// The effects of `with_effects` run in a step that needs only the gradient, too.
void identity_gradient(GradientContext& c) {
  const std::vector<Operation> effects = c.node().control_inputs();
  const Gradient gradient = c.incoming(0).value();
  if (!gradient.is_sparse()) return c.set(0, with_effects(gradient.dense(), effects));
  const auto [values, indices, shape] = gradient.slices();
  c.set(0, IndexedSlices{with_effects(values, effects), indices, shape});
}

std::vector<int> inverse(const std::vector<int>& permutation) {
  std::vector<int> result(permutation.size());
  for (int axis = 0; axis < std::ssize(permutation); ++axis) result[permutation[axis]] = axis;
  return result;
}

void transpose_gradient(GradientContext& c) {
  c.set(0, transpose(c.grad(0), inverse(fixed_axes(c.input(1), c.input(0).shape().rank()))));
}

void concat_gradient(GradientContext& c) {
  const int axis = axis_from(c, c.inputs() - 1, 0);
  std::vector<Input> sizes;
  for (int i = 0; i < c.inputs() - 1; ++i) sizes.push_back(dims_of(c.input(i), axis, axis + 1)[0]);
  set_each(c, split_sizes(c.grad(0), sizes, axis));
}

void pack_gradient(GradientContext& c) { set_each(c, unstack(c.grad(0), c.node().attr<int>("axis"))); }

// The gradient of a gather along another axis than 0. `params` is seen as [batch, between, limit, after]: its batch
// axes, those up to the gathered axis, that axis, and the rest. One segment sum serves all batches, each of which has
// its own `limit` rows of the result.
Output dense_gather_gradient(const GradientContext& c, int axis, int batch_axes) {
  const Output params = c.input(0);
  const auto extent = [&](const Output& x, int first, int last) { return product_of(dims_of(x, first, last)); };
  const Output batch = extent(params, 0, batch_axes).output_in(params.graph(), DType::int64);
  const Input between = extent(params, batch_axes, axis);
  const Input limit = extent(params, axis, axis + 1);
  const Input after = extent(params, axis + 1, -1);
  const Input count = extent(c.input(1), batch_axes, -1);
  // In a loop, the sum has the layout of `params`, with no transpose, so that it can be added to a carry in place.
  if (!Handles::graph(params).loop_indices.empty()) {
    const Output firsts = reshape(range(0, batch * between) * limit, {batch, between, 1});
    const Output places = firsts + reshape(cast<std::int64_t>(c.input(1)), {batch, 1, count});
    const Output terms = reshape(c.grad(0), {batch, between, count, after});
    return reshape(unsorted_segment_sum(terms, places, batch * between * limit), shape_of(params));
  }
  if (batch_axes == params.shape().rank() - 1) {
    std::vector<Input> lines = dims_of(params, 0, batch_axes);
    lines.push_back(count);
    return scatter_in_lines(reshape(c.grad(0), lines), reshape(c.input(1), lines), dim(params, axis));
  }
  Output rows = reshape(cast<std::int64_t>(c.input(1)), {batch, count});
  if (batch_axes > 0) rows = rows + expand_dims(range(0, batch) * limit, 1);
  const Output slices = transpose(reshape(c.grad(0), {batch, between, count, after}), {0, 2, 1, 3});
  const Output table = reshape(unsorted_segment_sum(slices, rows, batch * limit), {batch, limit, between, after});
  return reshape(transpose(table, {0, 2, 1, 3}), shape_of(params));
}

void gather_gradient(GradientContext& c) {
  const int axis = axis_from(c, 2, 0);
  const int batch_axes = c.node().attr<int>("batch_dims");
  const Output indices = c.input(1);
  const int rank = indices.shape().rank();
  if (axis > 0) return c.set(0, dense_gather_gradient(c, axis, batch_axes < 0 ? batch_axes + rank : batch_axes));
  if (rank == 1) return c.set(0, IndexedSlices{c.grad(0), indices, shape_of(c.input(0))});
  std::vector<Input> extents = dims_of(c.input(0));
  extents[0] = product_of(dims_of(indices));
  c.set(0, IndexedSlices{reshape(c.grad(0), extents), reshape(indices, {extents[0]}), shape_of(c.input(0))});
}

}  // namespace

void reshaping_gradient(GradientContext& c) { c.set(0, reshape(c.grad(0), shape_of(c.input(0)))); }

void add_array_gradients(GradientRegistry& registry) {
  using Context = GradientContext;
  registry.add("Identity", identity_gradient);
  registry.add("Reshape", reshaping_gradient);
  registry.add("ExpandDims", reshaping_gradient);
  registry.add("Squeeze", reshaping_gradient);
  registry.add("BroadcastTo", [](Context& c) { c.set(0, sum_like(c.grad(0), c.input(0))); });
  registry.add("Fill", [](Context& c) { c.set(1, reduce_sum(c.grad(0))); });
  registry.add("Transpose", transpose_gradient);
  registry.add("ConcatV2", concat_gradient);
  registry.add("Pack", pack_gradient);
  registry.add("Split", [](Context& c) { c.set(1, concat(all_grads(c), axis_from(c, 0, 1))); });
  registry.add("SplitV", [](Context& c) { c.set(0, concat(all_grads(c), axis_from(c, 2, 0))); });
  registry.add("Unpack", [](Context& c) { c.set(0, stack(all_grads(c), c.node().attr<int>("axis"))); });
  registry.add("GatherV2", gather_gradient);
  for (const char* op : {"StopGradient", "Shape", "Size", "Rank", "ZerosLike", "OnesLike", "Range"})
    registry.add_non_differentiable(op);
}

}  // namespace symgrad::detail
