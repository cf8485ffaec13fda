#include "embedding.hpp"

#include "../ops/array/gather.hpp"
#include "../ops/array/shape.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/elementwise/short_floats.hpp"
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

Output EmbeddingBag::operator()(Input ids, Input bags, Input bag_count, Input weights) const {
  const Graph::NameScope scope = enter(ids, 1, 1);
  const Output given = cast_table(ids.output().graph());
  const Output rows = detail::widened(given);
  const Output factors = detail::widened_like(weights, given);
  const Output sums = sparse_segment_weighted_sum(rows, ids, factors, bags, bag_count);
  if (combiner_ == Combiner::sum) return cast(sums, given.dtype());
  const auto per_bag = [&](const Output& terms) {
    return expand_dims(unsorted_segment_sum(terms, bags, bag_count), 1);
  };
  const Output divisor = combiner_ == Combiner::mean ? per_bag(factors) : sqrt(per_bag(square(factors)));
  return cast(divide_no_nan(sums, divisor), given.dtype());
}

}  // namespace symgrad::layers
