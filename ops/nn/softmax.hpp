#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Over the last axis. Large logits do not overflow.
Output softmax(Input logits);
/// `log(softmax(logits))`, which stays finite where a probability underflows.
Output log_softmax(Input logits);

/// For each row of `logits`, along the last axis, minus the log-probability of the class that its integer label names.
/// `labels` has the other axes of `logits`. A label out of range is an error.
Output sparse_softmax_cross_entropy(Input logits, Input labels);

/// The same for labels that give each class a weight: `-Σ labels * log_softmax(logits)`. They need not sum to 1, so a
/// row of zeros has a loss and a gradient of 0.
Output softmax_cross_entropy(Input logits, Input labels);

}  // namespace symgrad
