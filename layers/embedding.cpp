#include "embedding.hpp"

#include "../ops/array/gather.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/segment/segment.hpp"

namespace symgrad::layers {

Embedding::Embedding(std::string name, std::int64_t rows, std::int64_t width, EmbeddingOptions options,
                     Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location), options_(std::move(options)) {
  require_positive("rows", rows);
  require_positive("width", width);
  shape_ = {rows, width};
}

Variable Embedding::table(const Graph& graph) const {
  return weight(graph, "table", options_.variable_dtype.value_or(options_.dtype), shape_, options_.initializer);
}

Output Embedding::cast_table(const Graph& graph) const { return cast(table(graph), options_.dtype); }

Output Embedding::operator()(Input ids) const {
  const Graph::NameScope scope = enter(ids);
  return gather(cast_table(ids.output().graph()), ids);
}

EmbeddingBag::EmbeddingBag(std::string name, std::int64_t rows, std::int64_t width, const EmbeddingBagOptions& options,
                           Location location)
    : Embedding(std::move(name), rows, width,
                {options.initializer, options.dtype, options.trainable, options.variable_dtype}, location),
      combiner_(options.combiner) {}

Output EmbeddingBag::operator()(Input ids, Input bags, Input bag_count) const {
  const Graph::NameScope scope = enter(ids, 1, 1);
  const Output rows = cast_table(ids.output().graph());
  if (combiner_ == Combiner::sum) return sparse_segment_sum(rows, ids, bags, bag_count);
  if (combiner_ == Combiner::sqrt_n) return sparse_segment_sqrt_n(rows, ids, bags, bag_count);
  return sparse_segment_mean(rows, ids, bags, bag_count);
}

}  // namespace symgrad::layers
