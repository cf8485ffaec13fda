#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Turns logits into probabilities along the last axis. Large logits do not overflow.
Output softmax(Input logits);
/// `log(softmax(logits))`, which stays finite where a probability underflows.
Output log_softmax(Input logits);

/// The cross-entropy for integer labels: minus the log-probability of each row's label, with the classes on the last
/// axis. `labels` has the other axes of `logits`. A label out of range is an error.
Output sparse_softmax_cross_entropy(Input logits, Input labels);

/// The cross-entropy for labels that give each class a weight: `-Σ labels * log_softmax(logits)`. They need not sum to
/// 1, so a row of zeros has a loss and a gradient of 0.
Output softmax_cross_entropy(Input logits, Input labels);

}  // namespace symgrad
