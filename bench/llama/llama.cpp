#include "llama.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

namespace bench {

Llama::Llama(sg::Graph graph, const std::filesystem::path& folder, const LlamaOptions& options)
    : graph_(std::move(graph)), folder_(folder), options_(options) {
  std::ifstream file(folder / "config.json");
  if (!file) throw std::runtime_error("cannot read " + (folder / "config.json").string());
  const nlohmann::json config = nlohmann::json::parse(file);
  if (config.at("rope_parameters").at("rope_type") != "default") {
    throw std::runtime_error("scaled rotary embeddings are not written here");
  }
  vocabulary_ = config.at("vocab_size");
  width_ = config.at("hidden_size");
  inner_width_ = config.at("intermediate_size");
  blocks_ = config.at("num_hidden_layers");
  heads_ = config.at("num_attention_heads");
  key_heads_ = config.at("num_key_value_heads");
  head_width_ = config.at("head_dim");
  epsilon_ = config.at("rms_norm_eps");
  rotary_base_ = config.at("rope_parameters").at("rope_theta");
  ties_embeddings_ = config.at("tie_word_embeddings");
}

sg::Output Llama::weight(const std::string& name, const sg::Shape& shape, sg::DType dtype) {
  if (!weights_.contains(name)) {
    const sg::VariableOptions options = {.trainable = dtype == sg::DType::float32};
    weights_.emplace(name, graph_.variable(name + ".weight", dtype, shape, sg::init::zeros(), options));
  }
  return sg::cast<float>(weights_.at(name));
}

sg::Output Llama::linear(const std::string& name, const sg::Output& x, std::int64_t units) {
  return sg::matmul(x, weight(name, {units, x.shape()[-1]}), {.transpose_b = true});
}

sg::Output Llama::adapted_linear(const std::string& name, const sg::Output& x, std::int64_t units) {
  if (options_.adapter_rank == 0) return linear(name, x, units);
  const sg::Output down = weight(name + ".lora_A", {options_.adapter_rank, x.shape()[-1]}, sg::DType::float32);
  const sg::Output up = weight(name + ".lora_B", {units, options_.adapter_rank}, sg::DType::float32);
  return linear(name, x, units) + sg::matmul(sg::matmul(x, down, {.transpose_b = true}), up, {.transpose_b = true});
}

sg::Output Llama::norm(const std::string& name, const sg::Output& x) {
  return sg::rms_norm(x, weight(name, {width_}), epsilon_);
}

sg::Output Llama::self_attention(const std::string& name, const sg::Output& x,
                                 const std::optional<sg::Output>& position) {
  const sg::Output batch = sg::dim(x, 0);
  const sg::Output steps = sg::dim(x, 1);
  const auto by_head = [&](const sg::Output& all) {
    return sg::transpose(sg::reshape(all, {batch, steps, all.shape()[-1] / head_width_, head_width_}), {0, 2, 1, 3});
  };
  const auto turned = [&](const sg::Output& heads) {
    return sg::rotary_embedding(heads, position ? sg::Input(*position) : sg::Input(0), {.base = rotary_base_});
  };
  const sg::Output query = turned(by_head(adapted_linear(name + ".q_proj", x, heads_ * head_width_)));
  const sg::Output key = turned(by_head(linear(name + ".k_proj", x, key_heads_ * head_width_)));
  const sg::Output value = by_head(adapted_linear(name + ".v_proj", x, key_heads_ * head_width_));
  const sg::layers::KeyValueCache cache(name + ".cache", options_.cache_capacity,
                                        {.variable_dtype = options_.cache_dtype});
  const sg::Output mixed =
      position ? cache(query, key, value, *position) : sg::attention(query, key, value, {.causal = true});
  const sg::Output joined = sg::reshape(sg::transpose(mixed, {0, 2, 1, 3}), {batch, steps, heads_ * head_width_});
  return linear(name + ".o_proj", joined, width_);
}

sg::Output Llama::gated_mlp(const std::string& name, const sg::Output& x) {
  const sg::Output gate = sg::silu(linear(name + ".gate_proj", x, inner_width_));
  return linear(name + ".down_proj", gate * linear(name + ".up_proj", x, inner_width_), width_);
}

sg::Output Llama::hidden(const sg::Output& tokens, const std::optional<sg::Output>& position) {
  sg::Output x = sg::gather(weight("model.embed_tokens", {vocabulary_, width_}), tokens);
  for (std::int64_t block = 0; block < blocks_; ++block) {
    const std::string name = fmt::format("model.layers.{}", block);
    x += self_attention(name + ".self_attn", norm(name + ".input_layernorm", x), position);
    x += gated_mlp(name + ".mlp", norm(name + ".post_attention_layernorm", x));
  }
  return norm("model.norm", x);
}

sg::Output Llama::logits(const sg::Output& hidden) {
  return linear(ties_embeddings_ ? "model.embed_tokens" : "lm_head", hidden, vocabulary_);
}

void Llama::load(sg::Session& session) const {
  const auto restore = [&](const char* file, sg::DType dtype) {
    const auto if_in_file = [&](const std::string& name) {
      return name.ends_with(".weight") && graph_.variable(name).dtype() == dtype ? name : "";
    };
    sg::restore_checkpoint(session, folder_ / file, {.name_in_file = if_in_file});
  };
  restore("model.safetensors.index.json", sg::DType::bfloat16);
  if (options_.adapter_rank > 0) restore("adapters.safetensors", sg::DType::float32);
  session.initialize_variables();
}

}  // namespace bench
