#include "attention.hpp"

#include <cmath>
#include <limits>

#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../array/fill.hpp"
#include "../elementwise/elementwise.hpp"
#include "../linalg/matmul.hpp"
#include "../op_table.hpp"
#include "../reduce/reduce.hpp"
#include "attention_kernel.hpp"
#include "softmax.hpp"

namespace symgrad {
namespace detail {
namespace {

Extents with_last_two(Extents shape, Extent rows, Extent columns) {
  shape[shape.size() - 2] = rows;
  shape.back() = columns;
  return shape;
}

Extents checked_result_shape(const InferContext& c) {
  if (!(c.attr<double>("scale") >= 0)) c.fail("the scale must be positive");
  c.require_rank_at_least(query_input, 2);
  const Extents& query = c.shape(query_input);
  const int rank = query.size();
  c.require_rank(key_input, rank);
  c.require_rank(value_input, rank);
  const Extent keys = c.shape(key_input)[rank - 2];
  const Extent value_width = c.shape(value_input).back();
  c.same(with_last_two(query, keys, query.back()), c.shape(key_input), "the shapes of the queries and the keys");
  c.same(with_last_two(query, keys, value_width), c.shape(value_input), "the shapes of the keys and the values");
  c.require_broadcast(c.shape(mask_input), with_last_two(query, query[rank - 2], keys));
  return with_last_two(query, query[rank - 2], value_width);
}

Output scale_of(const Node& node) {
  const Output key = node.inputs()[key_input];
  const auto given = node.attr<double>("scale");
  return given != 0 ? Input(given).output_like(key) : 1 / sqrt(cast(maximum(dim(key, -1), 1), key.dtype()));
}

bool may_hide(const Node& node) { return node.attr<bool>("causal") || !is_uniformly(node.inputs()[mask_input], 1); }

Output finite_part(const Output& x) { return where(is_finite(x), x, 0); }

// `a b`, in which an inf or a NaN of `b` gives NaN, but only where it meets an element of `a` other than 0.
Output guarded_matmul(const Node& node, const Output& a, const Output& b, const MatMulOptions& options = {}) {
  if (!may_hide(node)) return matmul(a, b, options);
  const Output meetings = matmul(cast(not_equal(a, 0), a.dtype()), cast(logical_not(is_finite(b)), a.dtype()), options);
  return where(meetings > 0, std::numeric_limits<double>::quiet_NaN(), matmul(a, finite_part(b), options));
}

// Derivatives go through the product of the finite parts, since a hidden NaN would spread in that of the whole.
Output scores_of(const Node& node) {
  const Outputs in = node.inputs();
  const Output whole = matmul(in[query_input], in[key_input], {.transpose_b = true});
  if (!may_hide(node)) return whole * scale_of(node);
  const Output finite = matmul(finite_part(in[query_input]), finite_part(in[key_input]), {.transpose_b = true});
  return where(is_finite(whole), finite, stop_gradient(whole)) * scale_of(node);
}

Output weights_of(const Node& node) {
  const Outputs in = node.inputs();
  Output shown = in[mask_input];
  if (node.attr<bool>("causal")) {
    const auto places = [](const Output& x) { return range(0, dim(x, -2)); };
    shown = logical_and(shown, places(in[key_input]) <= expand_dims(places(in[query_input]), 1));
  }
  const Output scores = scores_of(node);
  // A finite floor keeps the softmax of a query that sees nothing free of NaN.
  const double floor =
      with_float(scores.dtype(), []<class T>(T) -> double { return std::numeric_limits<T>::lowest(); });
  return where(shown, softmax(where(shown, scores, floor)), 0);
}

Outputs expand_attention(const Node& node) {
  return {guarded_matmul(node, weights_of(node), node.inputs()[value_input])};
}

Outputs expand_attention_grad(const Node& node) {
  const Outputs in = node.inputs();
  const Output& dy = in[result_grad_input];
  const ReduceOptions along_rows = {.axes = {-1}, .keep_dims = true};
  // A query whose result has a gradient of zero passes none on, even if its weights are NaN.
  const Output all_weights = weights_of(node);
  const Output weights = where(reduce_any(not_equal(dy, 0), along_rows), all_weights, finite_part(all_weights));
  const Output dw = guarded_matmul(node, dy, in[value_input], {.transpose_b = true});
  const Output ds = zero_product(weights, dw - reduce_sum(zero_product(weights, dw), along_rows)) * scale_of(node);
  return {guarded_matmul(node, ds, in[key_input]), guarded_matmul(node, ds, in[query_input], {.transpose_a = true}),
          guarded_matmul(node, weights, dy, {.transpose_a = true})};
}

bool attention_rows(RowContext& c) {
  for (int i = 0; i < c.inputs(); ++i) {
    if (i != mask_input) c.split(i);
  }
  return c.shape(query_input).size() > 2 && c.split_unless_broadcast(mask_input);
}

// A scale of 0 stands for the default.
Attrs attention_attrs() { return {{"causal", false}, {"scale", 0.0}}; }

const OpDef& attention_op() {
  static const OpDef op = {.name = "Attention",
                           .signature = "query: T, key: T, value: T, mask: bool -> output: T; T: float",
                           .attrs = attention_attrs(),
                           .infer = [](InferContext& c) { c.set(0, checked_result_shape(c)); },
                           .prepare = prepare_attention,
                           .expand = expand_attention,
                           .strided_inputs = true,
                           .rows = attention_rows,
                           .engine = Engine{.never_fails = true}};
  return op;
}

const OpDef& attention_grad_op() {
  const auto infer = [](InferContext& c) {
    c.same(checked_result_shape(c), c.shape(result_grad_input), "the shapes of the result and its gradient");
    for (const int input : {query_input, key_input, value_input}) c.set(input, c.shape(input));
  };
  static const OpDef op = {
      .name = "AttentionGrad",
      .signature = "query: T, key: T, value: T, mask: bool, grad: T -> dquery: T, dkey: T, dvalue: T; T: float",
      .attrs = attention_attrs(),
      .infer = infer,
      .prepare = prepare_attention_grad,
      .expand = expand_attention_grad,
      .strided_inputs = true,
      .rows = attention_rows,
      .engine = Engine{.never_fails = true}};
  return op;
}

}  // namespace

void add_attention_ops(OpTable& ops) {
  ops.add(attention_op());
  ops.add(attention_grad_op());
}

}  // namespace detail

Output attention(Input query, Input key, Input value, const AttentionOptions& options) {
  Outputs inputs = Inputs{query, key, value}.outputs();
  if (options.scale && !(*options.scale > 0 && std::isfinite(*options.scale))) {
    detail::fail("AttentionOptions::scale must be positive, not {}", *options.scale);
  }
  inputs.push_back(options.mask ? *options.mask : inputs[0].graph().constant(Tensor::scalar(true)));
  return apply_op(detail::attention_op(), inputs,
                  {{"causal", options.causal}, {"scale", options.scale.value_or(0)}})[0];
}

}  // namespace symgrad
