// Attention is built from its defining formula. `as_one_op` then replaces that by symgrad's fused op where it can.
#include <cmath>
#include <limits>

#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/linalg/matmul.hpp"
#include "../../../../ops/nn/softmax.hpp"
#include "../formulas/formulas.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

constexpr double masked_score = -std::numeric_limits<double>::infinity();

enum AttentionInput { queries, keys, values, score_mask, past_keys, past_values, key_counts };

// Returns [batch, heads, steps, width]. `x` has that shape already, or is [batch, steps, heads * width].
Output with_heads(const OnnxNode& n, const Output& x, std::string_view count) {
  if (rank_of(x) == 4) return x;
  if (rank_of(x) != 3) fail("it needs 3 or 4 axes, not {}", to_string(x));
  std::vector<Input> extents = dims_of(x, 0, 2);
  extents.insert(extents.end(), {n.integer(count), -1});
  return transpose(reshape(x, extents), {0, 2, 1, 3});
}

Output heads_as_in(const Output& original, const Output& x) {
  return rank_of(original) == 4 ? x : with_axes_joined(transpose(x, {0, 2, 1, 3}), 2);
}

// Repeats key or value heads for grouped-query attention, in which consecutive query heads share one.
Output for_each_query_head(const Output& x, const Output& query) {
  std::vector<Input> extents = dims_of(x);
  extents[0] = dims_of(query, 0, 1)[0];
  if (type_of(x).shape[1] == type_of(query).shape[1]) return reshape(x, extents);
  extents.insert(extents.begin() + 2, symgrad::floor_div(dim(query, 1), dim(x, 1)));
  return with_axes_joined(broadcast_to(expand_dims(x, 2), extents), 1);
}

// Pads a mask that is shorter than the keys, so that the remaining keys are masked out.
Output padded_mask(const Output& mask, const Output& scores) {
  const int last = checked_axis(-1, rank_of(mask));
  if (type_of(mask).shape[last] == type_of(scores).shape[3]) return mask;
  std::vector<Input> extents = dims_of(mask, 0, last);
  extents.emplace_back(dim(scores, 3) - dim(mask, last));
  const Input hidden = mask.dtype() == DType::boolean ? Input(false) : Input(masked_score);
  return concat({mask, fill(extents, hidden.output_like(mask))}, last);
}

bool has_window(const OnnxNode& n) { return n.has("left_window_size") || n.has("right_window_size"); }

// The position of each query among the keys: the queries follow the cached keys, or are the last of the valid ones.
Output query_positions(const OnnxNode& n, const Output& scores) {
  const Output positions = expand_dims(range(0, dim(scores, 2)), 1);
  if (n.has_input(past_keys)) return positions + dim(n[past_keys], 2);
  return n.has_input(key_counts) ? positions + (reshape(n[key_counts], {-1, 1, 1, 1}) - dim(scores, 2)) : positions;
}

/// What a node's `attn_mask`, `is_causal`, sliding window and `nonpad_kv_seqlen` do to its scores.
class Masks {
 public:
  Masks(const OnnxNode& n, const Output& scores) {
    if (n.has_input(score_mask)) {
      const Output mask = n.opset() >= 24 ? padded_mask(n[score_mask], scores) : n[score_mask];
      if (mask.dtype() == DType::boolean) keep_only(mask);
      if (mask.dtype() != DType::boolean) bias_ = cast(mask, scores.dtype());
    }
    const Output key_positions = range(0, dim(scores, 3));
    const std::int64_t left = n.integer("left_window_size", -1);
    const std::int64_t right = n.integer("right_window_size", -1);
    if (std::min(left, right) < -1) fail("a window's size must be -1 or more, not {}", std::min(left, right));
    if (n.flag("is_causal")) keep_only(key_positions <= query_positions(n, scores));
    if (left >= 0) keep_only(query_positions(n, scores) - key_positions <= left);
    if (right >= 0) keep_only(key_positions - query_positions(n, scores) <= right);
    if (n.has_input(key_counts)) keep_only(key_positions < reshape(n[key_counts], {-1, 1, 1, 1}));
  }

  Output applied_to(const Output& scores) const {
    const Output biased = bias_ ? scores + *bias_ : scores;
    return keep_ ? where(*keep_, biased, masked_score) : biased;
  }

 private:
  void keep_only(const Output& these) { keep_ = keep_ ? logical_and(*keep_, these) : these; }

  std::optional<Output> bias_, keep_;
};

// The scores at each stage that `qk_matmul_output_mode` can ask for. ONNX 1.20, whose newest opset is 25 and which has
// no windows, applies the soft cap after the mask. That would make masked scores finite, so here they stay -inf.
Outputs score_stages(const OnnxNode& n, const Output& scores) {
  const Masks masks(n, scores);
  const double cap = n.number("softcap", 0);
  const auto capped = [&](const Output& x) { return cap > 0 ? cap * tanh(x / cap) : x; };
  const bool caps_first = n.opset() >= 26 || has_window(n);
  const Output second = caps_first ? capped(scores) : masks.applied_to(scores);
  const Output third = caps_first ? masks.applied_to(second)
                       : cap > 0  ? where(equal(second, masked_score), masked_score, capped(second))
                                  : second;
  // A query whose keys are all masked gets zeros.
  const bool may_mask_all_keys = n.has_input(score_mask) || n.has_input(key_counts) || has_window(n);
  const Output weights = softmax(third);
  return {scores, second, third, may_mask_all_keys ? where(is_nan(weights), 0, weights) : weights};
}

Output import_attention(OnnxNode& n) {
  const Output query = with_heads(n, n[queries], "q_num_heads");
  Output key = with_heads(n, n[keys], "kv_num_heads");
  Output value = with_heads(n, n[values], "kv_num_heads");
  if (n.has_input(past_keys)) key = concat({n[past_keys], key}, 2);
  if (n.has_input(past_values)) value = concat({n[past_values], value}, 2);
  n.set(1, key);
  n.set(2, value);
  const Output scale =
      n.has("scale") ? Input(n.number("scale")).output_like(query) : rsqrt(cast(dim(query, 3), query.dtype()));
  const Outputs stages = score_stages(n, matmul(query, for_each_query_head(key, query), {.transpose_b = true}) * scale);
  const std::int64_t output_stage = n.integer("qk_matmul_output_mode", 0);
  if (output_stage < 0 || output_stage > 3) fail("qk_matmul_output_mode must be from 0 to 3, not {}", output_stage);
  n.set(3, stages[output_stage]);
  const Output result = matmul(cast(stages.back(), value.dtype()), for_each_query_head(value, query));
  return heads_as_in(n[queries], n.has_output(3) ? result : as_one_op(result, n.known()));
}

Output import_rotary_embedding(OnnxNode& n) {
  const Output x = with_heads(n, n[0], "num_heads");
  const std::int64_t rotary_width = n.integer("rotary_embedding_dim", 0);
  const Output rotated = rotary_width > 0 ? x[{ellipsis, Slice{.stop = rotary_width}}] : x;
  const bool is_interleaved = n.flag("interleaved");
  const Outputs halves = is_interleaved
                             ? Outputs{rotated[{ellipsis, Slice{.step = 2}}], rotated[{ellipsis, Slice{1, {}, 2}}]}
                             : split(rotated, 2, 3);
  const auto table = [&](int input) { return expand_dims(n.has_input(3) ? gather(n[input], n[3]) : n[input], 1); };
  const Output cosines = table(1);
  const Output sines = table(2);
  const Inputs parts = {cosines * halves[0] - sines * halves[1], sines * halves[0] + cosines * halves[1]};
  const Output result = is_interleaved ? with_axes_joined(stack(parts, 4), 3) : concat(parts, 3);
  return heads_as_in(n[0], rotary_width > 0 ? concat({result, x[{ellipsis, Slice{rotary_width}}]}, 3) : result);
}

constexpr Adapter attention_table[] = {
    {.op = "Attention",
     .build = import_attention,
     .most_inputs = 7,
     .attributes = "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale "
                   "softcap softmax_precision",
     .dtype_sources = {queries, keys, values, queries}},
    {"RotaryEmbedding", import_rotary_embedding, 4, "interleaved num_heads rotary_embedding_dim"},
};

}  // namespace

Adapters attention_adapters() { return attention_table; }

}  // namespace symgrad::detail::onnx_import
