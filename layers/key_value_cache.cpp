#include "key_value_cache.hpp"

#include "../autodiff/graph/node_data.hpp"
#include "../ops/array/dims.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/array/slice.hpp"
#include "../ops/elementwise/check.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/random/init.hpp"
#include "../ops/state/assign_rows.hpp"

namespace symgrad::layers {

KeyValueCache::KeyValueCache(std::string name, std::int64_t capacity, KeyValueCacheOptions options, Location location)
    : Layer(std::move(name), {false, options.variable_dtype}, location), capacity_(capacity), options_(options) {
  require_positive("capacity", capacity);
  require_positive("batch", options.batch.value_or(1));
}

// Returns the position as int64. The run's message names no layer, so that the checks of a model's caches merge.
Output KeyValueCache::checked_position(const Input& position, const Output& key) const {
  const Output given = position.output_in(key.graph(), position.has_dtype() ? position.dtype() : DType::int64);
  if (!detail::is_index(given.dtype()) || given.shape().rank() > 1) {
    detail::fail("layer \"{}\": the position must be an int32 or int64 scalar, or one for each example, not {}", name(),
                 to_string(given));
  }
  if (key.shape()[2] > capacity_) {
    detail::fail("layer \"{}\": the steps of {} exceed the capacity of {}", name(), to_string(key), capacity_);
  }
  Output first = cast<std::int64_t>(given);
  if (first.shape().rank() == 1) {
    first = detail::with_checked_shape(first, {dim(key, 0)}, "the examples and their positions");
  }
  return detail::checked(first, logical_and(first >= 0, first <= capacity_ - dim(key, 2)),
                         fmt::format("the position must be 0 or more, and leave room for the new steps within the "
                                     "cache's capacity of {}",
                                     capacity_));
}

std::int64_t KeyValueCache::batch_for(const Output& key) const {
  const std::int64_t batch = options_.batch.value_or(key.shape()[0]);
  if (batch == any) {
    detail::fail("layer \"{}\": the batch size of {} is not known; give KeyValueCacheOptions::batch", name(),
                 to_string(key));
  }
  if (key.shape()[0] > batch) {
    detail::fail("layer \"{}\" has room for {} examples, which {} exceeds", name(), batch, to_string(key));
  }
  return batch;
}

// The row of the variables for each new step: [batch, heads, steps].
Output KeyValueCache::rows_for(const Output& key, const Output& position) const {
  const Output batch = dim(key, 0);
  const Output examples = detail::with_checked_shape(range(0, batch), {minimum(batch, batch_for(key))},
                                                     "the examples, and those that the cache has room for,");
  const Output heads = reshape(examples, {batch, 1, 1}) * key.shape()[1] + expand_dims(range(0, dim(key, 1)), 1);
  const Output first = position.shape().rank() == 0 ? position : reshape(position, {batch, 1, 1});
  return heads * capacity_ + first + range(0, dim(key, 2));
}

// Writes `x` to those rows, and returns a view of its examples in the variable: [batch, heads, capacity, width].
Output KeyValueCache::stored(const std::string& part, const Output& x, const Output& rows) const {
  const std::int64_t batch = batch_for(x);
  const std::int64_t heads = x.shape()[1];
  const std::int64_t width = width_of(x);
  const DType dtype = options_.variable_dtype.value_or(x.dtype());
  const std::int64_t count = Shape({batch, heads, capacity_}).elements();
  const Variable variable = weight(x.graph(), part, dtype, {count, width}, init::zeros());
  const Output all = reshape(assign_rows(variable, rows, cast(x, dtype)), {batch, heads, capacity_, width});
  if (x.shape()[0] == batch) return cast(all, x.dtype());
  return cast(block(all, {0, 0, 0, 0}, {detail::dims_of(x)[0], heads, capacity_, width}), x.dtype());
}

Output KeyValueCache::operator()(Input query, Input key, Input value, Input position, AttentionOptions options) const {
  const Graph::NameScope scope = enter(query, 4, 4);
  const Outputs in = Inputs{query, key, value}.outputs();
  for (const Output& x : {in[1], in[2]}) {
    if (x.shape().rank() != 4 || x.shape()[1] == any) {
      detail::fail("layer \"{}\" needs keys and values as [batch, heads, steps, width], with known heads, not {}",
                   name(), to_string(x));
    }
  }
  if (options.offset) detail::fail("layer \"{}\" takes the offset from the position, so give none", name());
  std::vector<Input> extents = detail::dims_of(in[0]);
  extents[2] = detail::dims_of(in[1])[2];
  const Output queries = detail::with_checked_shape(in[0], extents, "the steps of the queries and of the new keys");

  const Output first = checked_position(position, in[1]);
  const Output rows = rows_for(in[1], first);
  options.causal = true;
  options.offset = first;
  const Output keys = stored("keys", in[1], rows);
  const Output values = stored("values", in[2], rows);
  return attention(queries, keys, values, options);
}

}  // namespace symgrad::layers
