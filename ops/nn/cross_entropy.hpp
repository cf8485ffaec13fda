// The cross-entropy for integer labels, with PyTorch's options. The classes are the last axis.
#pragma once

#include <cstdint>
#include <optional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Options of `cross_entropy` and `mean_cross_entropy`.
struct CrossEntropyOptions {
  /// A row with this label, such as -100, has a loss and a gradient of 0, whatever its logits hold.
  std::optional<std::int64_t> ignore_label = {};
  /// The share of the target, from 0 to 1, that is spread evenly over all classes.
  double label_smoothing = 0;
  /// A vector in the dtype of the logits, with a factor for each class's term of the loss.
  std::optional<Output> class_weights = {};
};

namespace detail {

Output cross_entropy_of_rows(const Input& logits, const Input& labels, const CrossEntropyOptions& options);
Output mean_cross_entropy_of_rows(const Input& logits, const Input& labels, const CrossEntropyOptions& options);

}  // namespace detail

/// The softmax cross-entropy for each integer label, as `sparse_softmax_cross_entropy` gives it, but with options. With
/// the smoothing s, the weights w and C classes, it is  -(1 - s) w[label] log p[label] - s / C Σ w[c] log p[c].
template <int = 0>
Output cross_entropy(Input logits, Input labels, const CrossEntropyOptions& options = {}) {
  return detail::cross_entropy_of_rows(logits, labels, options);
}

/// The mean of the losses of `cross_entropy`. Their sum is divided by the number of labels that are not ignored or,
/// with `class_weights`, by the sum of their weights. If all are ignored it is NaN, with a gradient of 0.
template <int = 0>
Output mean_cross_entropy(Input logits, Input labels, const CrossEntropyOptions& options = {}) {
  return detail::mean_cross_entropy_of_rows(logits, labels, options);
}

}  // namespace symgrad
