// The Llama of Transformers, with its variables under the names and in the layout that its files have.
#pragma once

#include <filesystem>
#include <map>
#include <symgrad/symgrad.hpp>

namespace bench {

namespace sg = symgrad;

struct LlamaOptions {
  /// The rank of the adapters on the query and value projections. 0 means no adapters.
  std::int64_t adapter_rank = 0;
  std::int64_t cache_capacity = 1;
  sg::DType cache_dtype = sg::DType::float32;
};

/// Its weights are bfloat16 and frozen, its adapters float32, and it computes in float32.
class Llama {
 public:
  /// Reads the sizes from the `config.json` in `folder`.
  Llama(sg::Graph graph, const std::filesystem::path& folder, const LlamaOptions& options);

  /// From tokens [batch, steps] to [batch, steps, width]. With a position, earlier steps come from the caches.
  sg::Output hidden(const sg::Output& tokens, const std::optional<sg::Output>& position = {});
  sg::Output logits(const sg::Output& hidden);

  /// Initializes or restores every variable that the calls above have made.
  void load(sg::Session& session) const;

 private:
  sg::Output weight(const std::string& name, const sg::Shape& shape, sg::DType dtype = sg::DType::bfloat16);
  sg::Output linear(const std::string& name, const sg::Output& x, std::int64_t units);
  sg::Output adapted_linear(const std::string& name, const sg::Output& x, std::int64_t units);
  sg::Output norm(const std::string& name, const sg::Output& x);
  sg::Output self_attention(const std::string& name, const sg::Output& x, const std::optional<sg::Output>& position);
  sg::Output gated_mlp(const std::string& name, const sg::Output& x);

  sg::Graph graph_;
  std::filesystem::path folder_;
  LlamaOptions options_;
  std::int64_t vocabulary_, width_, inner_width_, blocks_, heads_, key_heads_, head_width_;
  double epsilon_, rotary_base_;
  bool ties_embeddings_;
  std::map<std::string, sg::Variable> weights_;
};

}  // namespace bench
