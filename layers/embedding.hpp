// Layers that look up rows of a "table" [rows, width]. Its gradient is sparse, and an id out of range is an error.
#pragma once

#include "../ops/random/init.hpp"
#include "layer.hpp"

namespace symgrad::layers {

/// Options of Embedding.
struct EmbeddingOptions {
  /// The initializer of the table.
  Initializer initializer = init::uniform(-0.05, 0.05);
  /// The dtype of the result and, unless `variable_dtype` is set, of the table.
  DType dtype = DType::float32;
  ///@{
  /// As in `WeightOptions`.
  bool trainable = true;
  std::optional<DType> variable_dtype = {};
  ///@}
};

/// Looks up the row of each id, along a new last axis.
class Embedding : public Layer {
 public:
  /// Makes the layer. Ids run from 0 to `rows - 1`.
  Embedding(std::string name, std::int64_t rows, std::int64_t width, EmbeddingOptions options = {},
            Location = Location::here());
  /// Looks up int32 or int64 ids of any shape, and gives [..., width].
  Output operator()(Input ids) const;

 protected:
  /// Returns the table, which is made on first use.
  Variable table(const Graph& graph) const;
  /// \private
  /// The table in the dtype of the result.
  Output cast_table(const Graph& graph) const;

 private:
  Shape shape_;
  EmbeddingOptions options_;
};

/// How the rows of a bag become one.
enum class Combiner {
  /// Their sum over their number.
  mean,
  /// Their sum.
  sum,
  /// Their sum over the root of their number.
  sqrt_n
};

/// Options of EmbeddingBag.
struct EmbeddingBagOptions {
  /// How the rows of a bag become one.
  Combiner combiner = Combiner::mean;
  /// The initializer of the table.
  Initializer initializer = init::uniform(-0.05, 0.05);
  /// The dtype of the result and, unless `variable_dtype` is set, of the table.
  DType dtype = DType::float32;
  ///@{
  /// As in `WeightOptions`.
  bool trainable = true;
  std::optional<DType> variable_dtype = {};
  ///@}
};

/// Combines the rows of each bag of ids into one, without storing a row for each id. With ids alone, it is an
/// Embedding.
class EmbeddingBag : public Embedding {
 public:
  /// Makes the layer. Ids run from 0 to `rows - 1`.
  EmbeddingBag(std::string name, std::int64_t rows, std::int64_t width, const EmbeddingBagOptions& options = {},
               Location = Location::here());
  using Embedding::operator();
  /// Combines the rows of each bag. `ids[i]` is in bag `bags[i]`, and `bags` must be sorted. The result is [bag_count,
  /// width], and an empty bag is zeros.
  Output operator()(Input ids, Input bags, Input bag_count) const;
  /// Combines the rows of each bag, with row `ids[i]` times `weights[i]`. A mean divides by the sum of a bag's weights,
  /// and `sqrt_n` by the root of the sum of their squares; where that is 0, the result is zeros. This form does store a
  /// row for each id.
  Output operator()(Input ids, Input bags, Input bag_count, Input weights) const;

 private:
  Combiner combiner_;
};

}  // namespace symgrad::layers
