#include "pool_rules.hpp"

#include "../../../autodiff/graph/engine.hpp"
#include "../../../autodiff/graph/node_data.hpp"
#include "../../elementwise/map_ops.hpp"
#include "../../reduce/reduction.hpp"

namespace symgrad::detail {
namespace {

bool is_op(const Node& node, std::string_view map) { return &node.op() == &map_op(map); }
bool is_same_value(const Output& a, const Output& b) { return Handles::value(a) == Handles::value(b); }

// Builds the pool again. The simplifier merges it with that of the forward pass.
Output pooled_images(const Node& grad, const OpDef& pool) {
  return apply_op(pool, {grad.inputs()[0]}, Handles::node(grad).attrs)[0];
}

// The pixel that receives a result's gradient equals that result, so ReluGrad can run on the smaller pooled values.
Output with_relu_grad_first(const Node& grad, const OpDef& pool) {
  Outputs inputs = grad.inputs();
  inputs[2] = apply_op(map_op("ReluGrad"), {inputs[2], pooled_images(grad, pool)})[0];
  return apply_op(grad.op(), inputs, Handles::node(grad).attrs)[0];
}

// True if MaxPoolGrad preserves the sum of its gradient. A window with a NaN, or with no pixels, drops its gradient,
// but that changes no sum if ReluGrad has already made it zero.
bool keeps_sum_of_gradient(const Node& grad, const OpDef& pool) {
  const Node maker = grad.inputs()[2].node();
  return is_op(maker, "ReluGrad") && is_same_value(maker.inputs()[1], pooled_images(grad, pool));
}

bool sums_all_pixels(const Node& node) {
  if (node.op().engine->reducer != Reducer::sum || Handles::node(node).dependence.is_dynamic) return false;
  const std::vector<int> axes = reduced_axes(node);
  return std::ranges::count(axes, 1) > 0 && std::ranges::count(axes, 2) > 0;
}

}  // namespace

std::optional<Output> before_max_pool_grad(const Node& grad, const Node& reader, const OpDef& pool) {
  const Output images = grad.inputs()[0];
  if (!is_op(images.node(), "Relu")) return {};
  if (is_op(reader, "ReluGrad") && is_same_value(reader.inputs()[1], images)) return with_relu_grad_first(grad, pool);
  if (!sums_all_pixels(reader) || !keeps_sum_of_gradient(grad, pool)) return {};
  return apply_op(reader.op(), {grad.inputs()[2], reader.inputs()[1]}, Handles::node(reader).attrs)[0];
}

}  // namespace symgrad::detail
