#include "losses.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"
#include "../reduce/reduce.hpp"
#include "activations.hpp"

namespace symgrad {
namespace {

// `loss(predictions, targets)`. For 16-bit floats it works in float32, and only its result is rounded.
template <class Loss>
Output compared(const Input& predictions, const Input& targets, const Loss& loss) {
  const Output first =
      predictions.value() != nullptr ? predictions.output() : predictions.output_like(targets.output());
  const Output wide = detail::widened(first);
  return cast(loss(wide, detail::scalar_or_shaped_like(detail::widened_like(targets, first), wide)), first.dtype());
}

}  // namespace

Output squared_error(Input predictions, Input targets) {
  return compared(predictions, targets, [](const Output& x, const Output& z) { return square(x - z); });
}

Output absolute_error(Input predictions, Input targets) {
  return compared(predictions, targets, [](const Output& x, const Output& z) { return abs(x - z); });
}

Output huber_loss(Input predictions, Input targets, double delta) {
  return compared(predictions, targets, [delta](const Output& x, const Output& z) {
    const Output error = x - z;
    if (!(delta > 0)) detail::fail("huber_loss: delta must be positive, not {}", delta);
    const Output clipped = clip_by_value(error, -delta, delta);
    return clipped * (error - 0.5 * clipped);
  });
}

// softplus(x) - x z, which equals softplus(-x) + x (1 - z). Each side of 0 takes the form in which nothing cancels.
Output sigmoid_cross_entropy(Input logits, Input labels) {
  return compared(logits, labels, [](const Output& x, const Output& z) {
    const Output is_positive = x >= 0;
    const Output negative = where(is_positive, -x, x);
    return softplus(negative) + multiply_no_nan(negative, where(is_positive, z - 1, -z));
  });
}

Output mean_squared_error(Input predictions, Input targets) {
  return compared(predictions, targets, [](const Output& x, const Output& z) { return reduce_mean(square(x - z)); });
}

Output mean_absolute_error(Input predictions, Input targets) {
  return compared(predictions, targets, [](const Output& x, const Output& z) { return reduce_mean(abs(x - z)); });
}

}  // namespace symgrad
