#include "normalization.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"
#include "../op_table.hpp"
#include "../reduce/reduction.hpp"
#include "centering.hpp"

namespace symgrad {
namespace detail {
namespace {

Output row_means(const Output& x) { return reduce_mean(x, {.axes = {-1}, .keep_dims = true}); }

Extents one_for_each_row(const InferContext& c) {
  c.require_rank_at_least(0, 1);
  Extents shape = c.shape(0);
  shape.back() = 1;
  return shape;
}

const OpDef& standardize_op() {
  const auto infer = [](InferContext& c) {
    if (!(c.attr<double>("epsilon") >= 0)) c.fail("epsilon must not be negative");
    c.set(0, c.shape(0));
    c.set(1, one_for_each_row(c));
  };
  const auto expand = [](const Node& node) {
    const Output x = node.inputs()[0];
    const Centering rows = centering_of(x, {.axes = {-1}, .keep_dims = true});
    const Output scale = 1 / sqrt(rows.moments.variance + node.attr<double>("epsilon"));
    return Outputs{(x - rows.rough_mean - rows.rest_of_mean) * scale, scale};
  };
  static const OpDef op = {.name = "Standardize",
                           .signature = "x: T -> y: T, scale: T; T: float",
                           .attrs = {{"epsilon", 1e-5}},
                           .infer = infer,
                           .expand = expand};
  return op;
}

const OpDef& standardize_grad_op() {
  const auto infer = [](InferContext& c) {
    c.same(one_for_each_row(c), c.shape(1), "the rows and their scales");
    c.set(0, c.same(c.shape(0), c.shape(2), "the shapes of the value and its gradient"));
  };
  const auto expand = [](const Node& node) {
    const Outputs in = node.inputs();
    return Outputs{(in[2] - row_means(in[2]) - in[0] * row_means(in[2] * in[0])) * in[1]};
  };
  static const OpDef op = {.name = "StandardizeGrad",
                           .signature = "y: T, scale: T, dy: T -> dx: T; T: float",
                           .infer = infer,
                           .expand = expand};
  return op;
}

const OpDef& l2_loss_op() {
  static const OpDef op = {
      .name = "L2Loss",
      .signature = "t: T -> output: T; T: float",
      .infer = [](InferContext& c) { c.set(0, {}); },
      .expand = [](const Node& node) { return Outputs{reduce_sum(0.5 * node.inputs()[0] * node.inputs()[0])}; }};
  return op;
}

}  // namespace

// The centred values do not depend on the first estimate of the mean, so no gradient flows through that.
Centering centering_of(const Output& x, const ReduceOptions& options) {
  const Output plain_mean = reduce_mean(x, options);
  const auto spread = [&](const Output& reduced) {
    return options.keep_dims ? reduced : with_reduced_axes(plain_mean.node(), reduced);
  };
  const Output rough = stop_gradient(plain_mean);
  const Output rough_distance = x - spread(rough);
  const Output rest = reduce_mean(rough_distance, options);
  const Output variance = reduce_mean(square(rough_distance - spread(rest)), options);
  return {rough, rest, {where(is_inf(rough), rough, rough + rest), variance}};
}

Output rms_normalized(const Input& x, const Input& gain, double epsilon) {
  const Output value = x.output();
  if (!is_float(value.dtype()) || value.shape().rank() == 0) {
    fail("rms_norm needs floats of rank 1 or more, not {}", to_string(value));
  }
  if (!(epsilon >= 0)) fail("rms_norm: epsilon must be 0 or more, not {}", epsilon);
  const Output wide = widened(value);
  return cast(wide * rsqrt(row_means(square(wide)) + epsilon) * widened_like(gain, value), value.dtype());
}

void add_normalization_ops(OpTable& ops) {
  for (const OpDef* op : {&standardize_op(), &standardize_grad_op(), &l2_loss_op()}) {
    ops.add(*op);
  }
}

}  // namespace detail

Moments moments(Input x, const ReduceOptions& options) {
  if (is_float(x.dtype())) {
    const auto [mean, variance] = detail::centering_of(detail::widened(x.output()), options).moments;
    return {cast(mean, x.dtype()), cast(variance, x.dtype())};
  }
  const Output distance = x - reduce_mean(x, {.axes = options.axes, .keep_dims = true});
  return {reduce_mean(x, options), reduce_mean(square(distance), options)};
}

Output standardize(Input x, double epsilon) {
  return apply_op(detail::standardize_op(), {x}, {{"epsilon", epsilon}})[0];
}

Output layer_norm(Input x, Input gain, Input bias, double epsilon) {
  const Output in = x.output();
  const Output standard = standardize(detail::widened(in), epsilon);
  return cast(standard * detail::widened_like(gain, in) + detail::widened_like(bias, in), in.dtype());
}

Output l2_loss(Input x) { return apply_op(detail::l2_loss_op(), {x})[0]; }

}  // namespace symgrad
