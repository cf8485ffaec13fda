#include "losses.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../reduce/reduce.hpp"
#include "activations.hpp"

namespace symgrad {
namespace {

std::pair<Output, Output> matched(const Input& predictions, const Input& targets) {
  const Output first =
      predictions.value() != nullptr ? predictions.output() : predictions.output_like(targets.output());
  return {first, detail::scalar_or_shaped_like(targets.output_like(first), first)};
}

Output error_of(const Input& predictions, const Input& targets) {
  const auto [predicted, wanted] = matched(predictions, targets);
  return predicted - wanted;
}

}  // namespace

Output squared_error(Input predictions, Input targets) { return square(error_of(predictions, targets)); }

Output absolute_error(Input predictions, Input targets) { return abs(error_of(predictions, targets)); }

Output huber_loss(Input predictions, Input targets, double delta) {
  const Output error = error_of(predictions, targets);
  if (!(delta > 0)) detail::fail("huber_loss: delta must be positive, not {}", delta);
  const Output clipped = clip_by_value(error, -delta, delta);
  return clipped * (error - 0.5 * clipped);
}

// softplus(x) - x z, which equals softplus(-x) + x (1 - z). Each side of 0 takes the form in which nothing cancels.
Output sigmoid_cross_entropy(Input logits, Input labels) {
  const auto [x, z] = matched(logits, labels);
  const Output is_positive = x >= 0;
  const Output negative = where(is_positive, -x, x);
  return softplus(negative) + multiply_no_nan(negative, where(is_positive, z - 1, -z));
}

Output mean_squared_error(Input predictions, Input targets) { return reduce_mean(squared_error(predictions, targets)); }

Output mean_absolute_error(Input predictions, Input targets) {
  return reduce_mean(absolute_error(predictions, targets));
}

}  // namespace symgrad
