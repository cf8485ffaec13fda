// The model of the transformer example: a decoder with RMS norms, rotary embeddings, grouped heads and gated MLPs.
#pragma once

#include <symgrad/symgrad.hpp>

namespace model {

namespace sg = symgrad;
namespace layers = sg::layers;

constexpr int context = 64;
constexpr int width = 96;
constexpr int inner_width = 256;
constexpr int blocks = 2;
constexpr int adapter_rank = 4;

/// For tuning, the model's weights are frozen and kept in bfloat16. It still computes in float32.
template <class Options>
Options for_stage(bool is_tuning, Options options = {}) {
  options.trainable = !is_tuning;
  if (is_tuning) options.variable_dtype = sg::DType::bfloat16;
  return options;
}

/// A dense layer with a low-rank adapter (LoRA) for tuning. The adapter's product starts at zero.
class Adaptable {
 public:
  Adaptable(const std::string& name, std::int64_t units, bool is_tuning)
      : dense_(name, units, for_stage<layers::DenseOptions>(is_tuning, {.use_bias = false})),
        to_rank_(name + "/adapter_in", adapter_rank, {.use_bias = false}),
        from_rank_(name + "/adapter_out", units, {.use_bias = false, .initializer = sg::init::zeros()}),
        is_tuning_(is_tuning) {}

  sg::Output operator()(const sg::Output& x) const {
    return is_tuning_ ? dense_(x) + from_rank_(to_rank_(x)) : dense_(x);
  }

 private:
  layers::Dense dense_, to_rank_, from_rank_;
  bool is_tuning_;
};

class Block {
 public:
  explicit Block(bool is_tuning)
      : attention_norm_("attention_norm", for_stage<layers::RMSNormOptions>(is_tuning)),
        mlp_norm_("mlp_norm", for_stage<layers::RMSNormOptions>(is_tuning)),
        attention_("attention", 4,
                   for_stage<layers::MultiHeadAttentionOptions>(
                       is_tuning, {.causal = true, .use_bias = false, .key_heads = 2, .rotary = sg::RotaryOptions()})),
        gate_("gate", inner_width, is_tuning),
        up_("up", inner_width, is_tuning),
        down_("down", width, is_tuning) {}

  sg::Output operator()(sg::Output x, const std::optional<sg::Output>& position) const {
    const sg::Output normed = attention_norm_(x);
    x += position ? attention_(normed, {.cache = cache_, .position = *position}) : attention_(normed);
    const sg::Output mixed = mlp_norm_(x);
    return x + down_(sg::silu(gate_(mixed)) * up_(mixed));
  }

 private:
  layers::RMSNorm attention_norm_, mlp_norm_;
  layers::MultiHeadAttention attention_;
  layers::KeyValueCache cache_{"cache", context};
  Adaptable gate_, up_, down_;
};

class Decoder {
 public:
  Decoder(std::int64_t alphabet, bool is_tuning)
      : embedding_("characters", alphabet, width, for_stage<layers::EmbeddingOptions>(is_tuning)),
        norm_("last_norm", for_stage<layers::RMSNormOptions>(is_tuning)),
        output_("output", alphabet, is_tuning) {
    for (int i = 0; i < blocks; ++i) blocks_.emplace_back(is_tuning);
  }

  /// The logits of the next character, for each of [batch, steps] characters. `position`, if given, is the number of
  /// earlier characters, whose keys and values are in each block's cache.
  sg::Output operator()(const sg::Output& characters, const std::optional<sg::Output>& position = {}) const {
    sg::Output x = embedding_(characters);
    for (int i = 0; i < blocks; ++i) {
      const auto scope = x.graph().scope(fmt::format("block_{}", i));
      x = blocks_[i](x, position);
    }
    return output_(norm_(x));
  }

 private:
  layers::Embedding embedding_;
  std::vector<Block> blocks_;
  layers::RMSNorm norm_;
  Adaptable output_;
};

}  // namespace model
