#pragma once

#include <optional>

#include "../ops/random/init.hpp"
#include "layer.hpp"

namespace symgrad::layers {

/// For MultiHeadAttention.
struct MultiHeadAttentionOptions {
  /// Position `i` sees only positions 0 to `i`.
  bool causal = false;
  /// By default, the input's width over the number of heads, which must divide it.
  std::optional<std::int64_t> head_width = {};
  /// False leaves out the biases of all four projections.
  bool use_bias = true;
  /// For the weights. The biases start at 0.
  Initializer initializer = init::glorot_uniform();
};

/// For one call of MultiHeadAttention.
struct AttentionInputs {
  /// What is attended to, as [batch, keys, any width]. By default, the input itself.
  std::optional<Output> memory = {};
  /// Bools that broadcast to [batch, queries, keys], the same for each head. A query sees only the keys that are true.
  std::optional<Output> mask = {};
};

/// `attention` in several heads, between the projections "query", "key", "value" and "output". Each of those has a
/// "weight" and a "bias", as in "query/weight". The input and the result are [batch, queries, width].
class MultiHeadAttention : public Layer {
 public:
  /// `heads` is how many attentions run side by side.
  MultiHeadAttention(std::string name, std::int64_t heads, MultiHeadAttentionOptions options = {},
                     Location = Location::here());
  /// `x` gives the queries and, unless there is a `memory`, the keys and values.
  Output operator()(Input x, const AttentionInputs& inputs = {}) const;

 private:
  Output projection(const std::string& part, const Output& x, std::int64_t units) const;

  std::int64_t heads_;
  MultiHeadAttentionOptions options_;
};

}  // namespace symgrad::layers
