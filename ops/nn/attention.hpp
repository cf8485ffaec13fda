#pragma once

#include <optional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// For `attention`.
struct AttentionOptions {
  /// Bools that broadcast to [..., queries, keys]. A query sees only the keys that are true.
  std::optional<Output> mask = {};
  /// Query `i` sees only keys 0 to `i`.
  bool causal = false;
  /// By default, one over the root of the width of a key.
  std::optional<double> scale = {};
};

/// `softmax(scale * query keyᵀ) value`, for operands of shapes [..., queries, width], [..., keys, width] and
/// [..., keys, value width], with equal leading axes such as batch and head. A query that sees no key gives zeros.
/// Keys and values that a query does not see change neither its result nor its gradients, even if they are inf or NaN.
///
/// The weights are never stored whole, so it and its gradient need memory only in proportion to the operands.
Output attention(Input query, Input key, Input value, const AttentionOptions& options = {});

}  // namespace symgrad
