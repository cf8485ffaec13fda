#pragma once

#include <optional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Options of `attention`.
struct AttentionOptions {
  /// Bools that broadcast to [..., queries, keys]. A query sees only the keys that are true.
  std::optional<Output> mask = {};
  /// Query `i` sees only keys 0 to `i`.
  bool causal = false;
  /// The factor on the scores. By default it is `1 / sqrt(width)`, for the width of a key.
  std::optional<double> scale = {};
  /// Added to the scaled scores, so it broadcasts to [..., queries, keys]. It has a gradient. An element of -inf hides
  /// its key, as the mask does.
  std::optional<Output> bias = {};
  /// With `causal`, query `i` sees keys 0 to `i + offset`. It is an int32 or int64 scalar, or a vector with one for
  /// each example along axis 0. Keys that no query reaches are not read, so the free rows of a cache cost no time.
  std::optional<Output> offset = {};
  /// The rate of `dropout` on the weights: a number, or a scalar of the graph, in [0, 1).
  std::optional<Input> dropout = {};
};

/// Scaled dot-product attention: `softmax(scale * query keyᵀ + bias) value`. The operands have the shapes [...,
/// queries, width], [..., keys, width] and [..., keys, value width], with equal leading axes such as batch and head. A
/// query that sees no key gives zeros. Keys and values that a query does not see change neither its result nor its
/// gradients, even if they are inf or NaN.
///
/// The keys and values may have fewer heads, on axis -3. With `n` times as many query heads, head `h` uses their head
/// `h / n`, which is not copied for that.
///
/// The weights are never stored whole, so it and its gradient need memory only in proportion to the operands.
Output attention(Input query, Input key, Input value, const AttentionOptions& options = {});

}  // namespace symgrad
