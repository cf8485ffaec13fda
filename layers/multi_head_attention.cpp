#include "multi_head_attention.hpp"

#include "../autodiff/graph/node_data.hpp"
#include "../ops/array/dims.hpp"
#include "../ops/array/shape.hpp"
#include "../ops/elementwise/check.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/nn/attention.hpp"
#include "../ops/reduce/reduce.hpp"
#include "parts.hpp"

namespace symgrad::layers {
namespace {

// Zeros for the rows of `x` that the mask pairs with nothing along `other_axis`. Padding may hold anything, and a NaN
// would reach the gradient of a projection's weight.
Output without_hidden_rows(const Output& x, const std::optional<Output>& mask, int other_axis) {
  if (!mask) return x;
  Output pairs = *mask;
  while (pairs.shape().rank() < 3) pairs = expand_dims(pairs, 0);
  const Output is_paired = expand_dims(reduce_any(pairs, {.axes = {other_axis}}), -1);
  return detail::with_checked_shape(where(is_paired, x, 0), shape_of(x));
}

}  // namespace

MultiHeadAttention::MultiHeadAttention(std::string name, std::int64_t heads, MultiHeadAttentionOptions options,
                                       Location location)
    : Layer(std::move(name), location), heads_(heads), options_(std::move(options)) {
  require_positive("heads", heads);
  require_positive("head_width", options_.head_width.value_or(1));
}

Output MultiHeadAttention::projection(const std::string& part, const Output& x, std::int64_t units) const {
  const Variable matrix = weight(x.graph(), part + "/weight", x.dtype(), {width_of(x), units}, options_.initializer);
  const Output product = detail::project(x, matrix);
  return options_.use_bias ? product + weight(x.graph(), part + "/bias", x.dtype(), {units}, init::zeros()) : product;
}

Output MultiHeadAttention::operator()(Input x, const AttentionInputs& inputs) const {
  const Graph::NameScope scope = enter(x, 3, 3);
  const Output in = x.output();
  const Output memory = inputs.memory.value_or(in);
  detail::require_in_graph(memory, detail::Handles::graph(in));
  std::optional<Output> mask = inputs.mask;
  if (memory.shape().rank() != 3)
    detail::fail("layer \"{}\": the memory must have rank 3, unlike {}", name(), to_string(memory));
  if (mask && (mask->shape().rank() > 3 || mask->dtype() != DType::boolean))
    detail::fail("layer \"{}\": the mask must broadcast to [batch, queries, keys] and hold bools, unlike {}", name(),
                 to_string(*mask));
  if (!options_.head_width && width_of(in) % heads_ != 0)
    detail::fail("layer \"{}\": {} heads do not divide the width of {}; give head_width", name(), heads_,
                 to_string(in));
  const std::int64_t head_width = options_.head_width.value_or(width_of(in) / heads_);

  const auto by_head = [&](const char* part, const Output& source) {
    const std::vector<Input> extents = detail::dims_of(source);
    const Output all = projection(part, source, heads_ * head_width);
    return transpose(reshape(all, {extents[0], extents[1], heads_, head_width}), {0, 2, 1, 3});
  };
  const Output query = by_head("query", without_hidden_rows(in, mask, 2));
  const Output shown = without_hidden_rows(memory, mask, 1);
  const Output key = by_head("key", shown);
  const Output value = by_head("value", shown);
  if (mask && mask->shape().rank() == 3) mask = expand_dims(*mask, 1);
  const Output mixed = transpose(attention(query, key, value, {mask, options_.causal}), {0, 2, 1, 3});
  const std::vector<Input> extents = detail::dims_of(in);
  return projection("output", reshape(mixed, {extents[0], extents[1], heads_ * head_width}), width_of(in));
}

}  // namespace symgrad::layers
