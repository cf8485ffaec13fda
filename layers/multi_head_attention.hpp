#pragma once

#include <optional>

#include "../ops/nn/rotary.hpp"
#include "../ops/random/init.hpp"
#include "key_value_cache.hpp"
#include "layer.hpp"

namespace symgrad::layers {

/// Options of MultiHeadAttention.
struct MultiHeadAttentionOptions {
  /// Position `i` sees only positions 0 to `i`.
  bool causal = false;
  /// By default, the input's width over the number of heads, which must divide it.
  std::optional<std::int64_t> head_width = {};
  /// False leaves out the biases of all four projections.
  bool use_bias = true;
  /// The initializer of the weights. The biases start at 0.
  Initializer initializer = init::glorot_uniform();
  /// Fewer heads for the keys and values, each of which serves a group of query heads. It must divide `heads`.
  std::optional<std::int64_t> key_heads = {};
  /// Applies `rotary_embedding` to the queries and keys. Its `axis` is not used.
  std::optional<RotaryOptions> rotary = {};
  /// The rate of dropout on the attention weights in training, in [0, 1).
  double dropout = 0;
  ///@{
  /// As in `WeightOptions`.
  bool trainable = true;
  std::optional<DType> variable_dtype = {};
  ///@}
};

/// The optional inputs of one call of MultiHeadAttention.
struct AttentionInputs {
  /// What is attended to, as [batch, keys, any width]. By default, the input itself.
  std::optional<Output> memory = {};
  /// Bools that broadcast to [batch, queries, keys], the same for each head. A query sees only the keys that are true.
  std::optional<Output> mask = {};
  /// Added to the scores, so it broadcasts to [batch, heads, queries, keys].
  std::optional<Output> bias = {};
  /// True, false or a bool scalar of the graph. A layer with dropout needs it.
  std::optional<Input> training = {};
  /// Holds the keys and values of earlier steps, for a causal layer. A mask or a bias then has its capacity as `keys`.
  std::optional<KeyValueCache> cache = {};
  /// How many steps came before the input: an integer scalar, or one for each example. A cache needs it, and rotary
  /// embeddings count from it.
  std::optional<Input> position = {};
};

/// `attention` in several heads, between the projections "query", "key", "value" and "output". Each of those has a
/// "weight" and a "bias", as in "query/weight". The input and the result are [batch, queries, width].
class MultiHeadAttention : public Layer {
 public:
  /// Makes a layer with `heads` query heads.
  MultiHeadAttention(std::string name, std::int64_t heads, MultiHeadAttentionOptions options = {},
                     Location = Location::here());
  /// Applies the layer. `x` gives the queries and, unless there is a `memory`, the keys and values.
  Output operator()(Input x, const AttentionInputs& inputs = {}) const;

 private:
  void check_inputs(const Output& x, const AttentionInputs& inputs) const;
  Output projection(const std::string& part, const Output& x, std::int64_t units) const;
  Output with_positions(const Output& x, const AttentionInputs& inputs) const;
  AttentionOptions attention_options(const Output& x, const AttentionInputs& inputs) const;

  std::int64_t heads_;
  MultiHeadAttentionOptions options_;
};

}  // namespace symgrad::layers
