#pragma once

#include <cstdint>

namespace symgrad::detail {

/// The inputs of Attention and of its two gradient ops, with any strides. Only the gradient ops have the last.
enum AttentionInput {
  query_input,
  key_input,
  value_input,
  mask_input,
  bias_input,
  offset_input,
  query_draws_input,
  key_draws_input,
  threshold_input,
  result_grad_input
};

/// True for the inputs that broadcast against the scores, [..., queries, keys]. An unused one is a scalar.
constexpr bool broadcasts_to_scores(int input) { return input >= mask_input && input < result_grad_input; }

/// Dropout draws one integer below this for each query and one for each key. It drops a weight if the product of its
/// two draws, modulo this, is below the threshold. Such products are as good as independent, take linear memory, and
/// can be computed again by the gradient and by the plain integer ops of an expansion.
inline constexpr std::int64_t dropout_modulus = std::int64_t{1} << 31;

}  // namespace symgrad::detail
