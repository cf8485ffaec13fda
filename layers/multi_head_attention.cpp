#include "multi_head_attention.hpp"

#include "../autodiff/graph/node_data.hpp"
#include "../ops/array/dims.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/array/operands.hpp"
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
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location),
      heads_(heads),
      options_(std::move(options)) {
  require_positive("heads", heads);
  require_positive("head_width", options_.head_width.value_or(1));
  const std::int64_t key_heads = options_.key_heads.value_or(heads);
  require_positive("key_heads", key_heads);
  if (heads % key_heads != 0)
    detail::fail("layer \"{}\": {} key_heads do not divide {} heads", this->name(), key_heads, heads);
  if (!(options_.dropout >= 0 && options_.dropout < 1))
    detail::fail("layer \"{}\": dropout must be in [0, 1), not {}", this->name(), options_.dropout);
}

Output MultiHeadAttention::projection(const std::string& part, const Output& x, std::int64_t units) const {
  const Output matrix = weight_for(x, part + "/weight", {width_of(x), units}, options_.initializer);
  const Output product = detail::project(x, matrix);
  return options_.use_bias ? product + weight_for(x, part + "/bias", {units}, init::zeros()) : product;
}

void MultiHeadAttention::check_inputs(const Output& x, const AttentionInputs& inputs) const {
  const auto require = [&](bool holds, std::string_view message) {
    if (!holds) detail::fail("layer \"{}\": {}", name(), message);
  };
  const Output memory = inputs.memory.value_or(x);
  detail::require_in_graph(memory, detail::Handles::graph(x));
  if (memory.shape().rank() != 3)
    detail::fail("layer \"{}\": the memory must have rank 3, unlike {}", name(), to_string(memory));
  if (inputs.mask && (inputs.mask->shape().rank() > 3 || inputs.mask->dtype() != DType::boolean))
    detail::fail("layer \"{}\": the mask must broadcast to [batch, queries, keys] and hold bools, unlike {}", name(),
                 to_string(*inputs.mask));
  if (!options_.head_width && width_of(x) % heads_ != 0)
    detail::fail("layer \"{}\": {} heads do not divide the width of {}; give head_width", name(), heads_, to_string(x));
  require(options_.dropout == 0 || inputs.training, "it has dropout, so a call must give `training`");
  require(!inputs.memory || !(inputs.cache || options_.rotary), "a memory goes with neither a cache nor `rotary`");
  require(!inputs.cache || options_.causal, "a cache needs the option `causal`");
  require(!inputs.cache || inputs.position, "a cache needs a `position`");
  require(!inputs.position || inputs.cache || options_.rotary, "a `position` needs a cache or the option `rotary`");
}

// Applies the rotary embedding, if there is one, to `x`, which is [batch, heads, steps, width].
Output MultiHeadAttention::with_positions(const Output& x, const AttentionInputs& inputs) const {
  if (!options_.rotary) return x;
  RotaryOptions rotary = *options_.rotary;
  rotary.axis = -2;
  const Output first = detail::from_option(inputs.position.value_or(Input(0)), DType::int64).output_in(x.graph());
  if (first.shape().rank() == 0) return rotary_embedding(x, first, rotary);
  return rotary_embedding(x, expand_dims(first, -1) + cast(range(0, dim(x, 2)), first.dtype()), rotary);
}

AttentionOptions MultiHeadAttention::attention_options(const Output& x, const AttentionInputs& inputs) const {
  AttentionOptions options = {.mask = inputs.mask, .causal = options_.causal, .bias = inputs.bias};
  if (inputs.mask && inputs.mask->shape().rank() == 3) options.mask = expand_dims(*inputs.mask, 1);
  if (options_.dropout > 0) {
    const detail::TrainingFlag mode(detail::from_option(*inputs.training, DType::boolean), x.graph());
    const auto rate = [&](double number) {
      return Input(number).output_in(x.graph(), detail::arithmetic_dtype(x.dtype()));
    };
    options.dropout = mode.choose(rate(options_.dropout), rate(0));
  }
  return options;
}

Output MultiHeadAttention::operator()(Input x, const AttentionInputs& inputs) const {
  const Graph::NameScope scope = enter(x, 3, 3);
  const Output in = x.output();
  check_inputs(in, inputs);
  const std::int64_t head_width = options_.head_width.value_or(width_of(in) / heads_);
  const std::int64_t key_heads = options_.key_heads.value_or(heads_);

  const auto by_head = [&](const char* part, const Output& source, std::int64_t heads) {
    const std::vector<Input> extents = detail::dims_of(source);
    const Output all = projection(part, source, heads * head_width);
    return transpose(reshape(all, {extents[0], extents[1], heads, head_width}), {0, 2, 1, 3});
  };
  const Output query = with_positions(by_head("query", without_hidden_rows(in, inputs.mask, 2), heads_), inputs);
  // With a cache, masked rows are not zeroed, since a later call's mask may include them.
  const Output shown = inputs.cache ? in : without_hidden_rows(inputs.memory.value_or(in), inputs.mask, 1);
  const Output key = with_positions(by_head("key", shown, key_heads), inputs);
  const Output value = by_head("value", shown, key_heads);
  const AttentionOptions options = attention_options(in, inputs);
  const Output mixed =
      inputs.cache ? (*inputs.cache)(query, key, value, detail::from_option(*inputs.position, DType::int64), options)
                   : attention(query, key, value, options);
  const std::vector<Input> extents = detail::dims_of(in);
  const Output joined = reshape(transpose(mixed, {0, 2, 1, 3}), {extents[0], extents[1], heads_ * head_width});
  return projection("output", joined, width_of(in));
}

}  // namespace symgrad::layers
