#include "../attention.hpp"

#include <cmath>

#include "../../../autodiff/graph/engine.hpp"
#include "../../../autodiff/graph/node_data.hpp"
#include "../../array/dims.hpp"
#include "../../array/operands.hpp"
#include "../../elementwise/elementwise.hpp"
#include "../../elementwise/short_floats.hpp"
#include "../../linalg/matrix_ops.hpp"
#include "../../op_table.hpp"
#include "../../random/dropout_rate.hpp"
#include "../../random/random.hpp"
#include "expansions.hpp"
#include "inputs.hpp"
#include "kernels.hpp"

namespace symgrad {
namespace detail {
namespace {

// The shape of the queries, with as many heads as the keys have.
Extents with_key_heads(const InferContext& c) {
  Extents shape = c.shape(query_input);
  const int axis = shape.size() - 3;
  if (axis < 0) return shape;
  const Extent heads = shape[axis];
  const Extent key_heads = c.shape(key_input)[axis];
  if (heads.is_known() && key_heads.is_known() && !(floor_div(heads, key_heads) * key_heads == heads)) {
    c.fail("the heads of the queries and the keys, on axis -3, do not fit: {} is not a multiple of {}", heads.value(),
           key_heads.value());
  }
  shape[axis] = key_heads;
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
  const Extents grouped = with_key_heads(c);
  c.same(with_last_axes(grouped, {keys, query.back()}), c.shape(key_input), "the shapes of the queries and the keys");
  c.same(with_last_axes(grouped, {keys, value_width}), c.shape(value_input), "the shapes of the keys and the values");
  for (int i = 0; i < c.inputs(); ++i) {
    if (broadcasts_to_scores(i)) c.require_broadcast(c.shape(i), with_last_axes(query, {query[rank - 2], keys}));
  }
  return with_last_axes(query, {query[rank - 2], value_width});
}

void check_gradient_inputs(const InferContext& c) {
  c.same(checked_result_shape(c), c.shape(result_grad_input), "the shapes of the result and its gradient");
}

bool attention_rows(RowContext& c) {
  const int rank = c.shape(query_input).size();
  if (rank == 2 || (rank == 3 && !(c.shape(query_input)[0] == c.shape(key_input)[0]))) return false;
  for (int i = 0; i < c.inputs(); ++i) {
    if (!broadcasts_to_scores(i)) {
      c.split(i);
    } else if (!c.split_unless_broadcast(i)) {
      return false;
    }
  }
  return true;
}

void prepare_attention(PrepareContext& c) {
  (has_few_queries(c) ? prepare_attention_of_few_queries : prepare_attention_in_blocks)(c);
}

// A scale of 0 stands for the default. "biased" and "drops" say whether the inputs for the bias and for dropout are
// used.
Attrs attention_attrs() { return {{"causal", false}, {"scale", 0.0}, {"biased", false}, {"drops", false}}; }

Signature signature_ending_in(const std::string& rest) {
  const std::string inputs =
      "query: T, key: T, value: T, mask: bool, bias: T, offset: int64, query_draws: int32, key_draws: int32, "
      "threshold: int32";
  return (inputs + rest + "; T: float").c_str();
}

const OpDef& attention_op() {
  static const OpDef op = {.name = "Attention",
                           .signature = signature_ending_in(" -> output: T"),
                           .attrs = attention_attrs(),
                           .infer = [](InferContext& c) { c.set(0, checked_result_shape(c)); },
                           .prepare = prepare_attention,
                           .expand = expand_attention,
                           .strided_inputs = true,
                           .rows = attention_rows,
                           .engine = Engine{.never_fails = true, .widens_inputs = 1U << key_input | 1U << value_input}};
  return op;
}

const OpDef& attention_grad_op() {
  const auto infer = [](InferContext& c) {
    check_gradient_inputs(c);
    for (const int input : {query_input, key_input, value_input}) c.set(input, c.shape(input));
  };
  static const OpDef op = {.name = "AttentionGrad",
                           .signature = signature_ending_in(", grad: T -> dquery: T, dkey: T, dvalue: T"),
                           .attrs = attention_attrs(),
                           .infer = infer,
                           .prepare = prepare_attention_grad,
                           .expand = expand_attention_grad,
                           .strided_inputs = true,
                           .rows = attention_rows,
                           .engine = Engine{.never_fails = true}};
  return op;
}

// An op of its own, because heads that share a bias must share a task, and most biases need no gradient.
const OpDef& attention_bias_grad_op() {
  const auto infer = [](InferContext& c) {
    check_gradient_inputs(c);
    c.set(0, c.shape(bias_input));
  };
  static const OpDef op = {.name = "AttentionBiasGrad",
                           .signature = signature_ending_in(", grad: T -> dbias: T"),
                           .attrs = attention_attrs(),
                           .infer = infer,
                           .prepare = prepare_attention_bias_grad,
                           .expand = expand_attention_bias_grad,
                           .strided_inputs = true,
                           .engine = Engine{.never_fails = true}};
  return op;
}

// The causal offset as int64, shaped to broadcast against the scores.
Output aligned_offset(const AttentionOptions& options, const Output& query) {
  if (!options.offset) return Input(0).output_in(query.graph(), DType::int64);
  const Output& offset = *options.offset;
  if (!options.causal) fail("AttentionOptions::offset moves the causal mask, so it needs `causal`");
  const int rank = query.shape().rank();
  if (!is_index(offset.dtype()) || offset.shape().rank() > (rank > 2 ? 1 : 0)) {
    fail("AttentionOptions::offset must be an int32 or int64 scalar, or one for each example of {}, not {}",
         to_string(query), to_string(offset));
  }
  if (offset.shape().rank() == 0) return cast<std::int64_t>(offset);
  std::vector<Input> extents = dims_of(offset);
  extents.insert(extents.end(), rank - 1, 1);
  return reshape(cast<std::int64_t>(offset), extents);
}

// The inputs for dropout: a random integer for each query and each key, and the threshold. See `dropout_modulus`.
Outputs dropout_inputs(const Output& query, const Output& key, const Output& rate) {
  const Graph graph = query.graph();
  const auto draws = [&](const Input& rows, const Input& columns) {
    std::vector<Input> extents = dims_of(query, 0, query.shape().rank() - 2);
    extents.insert(extents.end(), {rows, columns});
    return random_integers(graph, extents, Input(0).output_in(graph, DType::int32), dropout_modulus - 1);
  };
  const Output threshold = cast<std::int32_t>(cast<double>(rate) * static_cast<double>(dropout_modulus));
  return {draws(dim(query, -2), 1), draws(1, dim(key, -2)), threshold};
}

}  // namespace

void add_attention_ops(OpTable& ops) {
  for (const OpDef* op : {&attention_op(), &attention_grad_op(), &attention_bias_grad_op()}) ops.add(*op);
}

}  // namespace detail

Output attention(Input query, Input key, Input value, const AttentionOptions& options) {
  using namespace detail;
  Outputs inputs = Inputs{query, key, value}.outputs();
  const Output queries = inputs[query_input];
  Graph graph = queries.graph();
  if (options.scale && !(*options.scale > 0 && std::isfinite(*options.scale))) {
    fail("AttentionOptions::scale must be positive, not {}", *options.scale);
  }
  inputs.push_back(options.mask ? *options.mask : graph.constant(Tensor::scalar(true)));
  inputs.push_back(options.bias ? *options.bias : Input(0).output_like(queries));
  inputs.push_back(aligned_offset(options, queries));
  inputs.resize(result_grad_input, graph.constant(Tensor::scalar<std::int32_t>(0)));
  const auto attend = [&](bool drops) {
    const Attrs attrs = {{"causal", options.causal},
                         {"scale", options.scale.value_or(0)},
                         {"biased", options.bias.has_value()},
                         {"drops", drops}};
    return apply_op(attention_op(), inputs, attrs)[0];
  };
  if (!options.dropout) return attend(false);
  const DType dtype = queries.dtype();
  const std::optional<Output> rate = dropout_rate(from_option(*options.dropout, arithmetic_dtype(dtype)), queries);
  if (!rate || queries.shape().rank() < 2) return attend(false);  // The shape rule refuses such a rank.
  std::ranges::copy(dropout_inputs(queries, inputs[key_input], *rate), inputs.begin() + query_draws_input);
  for (Output& input : inputs) input = input.dtype() == dtype ? widened(input) : input;
  return cast(attend(true) * (1 / (1 - *rate)), dtype);
}

}  // namespace symgrad
