#include "cross_entropy.hpp"

#include "../../autodiff/graph/body.hpp"
#include "../array/fill.hpp"
#include "../array/gather.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"
#include "../reduce/reduce.hpp"
#include "softmax.hpp"

namespace symgrad::detail {
namespace {

// The loss and the weight of each label. They are float32 for 16-bit logits.
struct WeightedLosses {
  Output losses;
  std::optional<Output> weights;  // Empty if all are 1.
};

Output weights_of_classes(const Output& given, const Output& logits) {
  const Output weights = widened(given);
  if (weights.dtype() != logits.dtype() || !may_be_equal(weights.shape(), {logits.shape()[-1]})) {
    fail("cross_entropy: class_weights must have the dtype of {}, and one element for each class, but are {}",
         to_string(logits), to_string(given));
  }
  return with_checked_shape(weights, {dim(logits, -1)}, "the shapes of class_weights and of the classes");
}

// The weighted mean of -log p[c] over the classes, for label smoothing. Since -log p[c] = -log p[label] + x[label] -
// x[c], it is the fused kernel's loss plus a weighted sum of the logits x. Those weights add up to 0, so x may be
// shifted to avoid cancellation. They are elementwise, so they fuse and are never stored.
Output mean_over_classes(const Output& x, const Output& labels, const Output& loss_of_label,
                         const std::optional<Output>& class_weights) {
  const int axis = x.shape().rank() - 1;
  const Output shifted = x - stop_gradient(expand_dims(gather(x, labels, axis, axis), -1));
  const Output classes = dim(x, -1);
  const Output weights = class_weights ? *class_weights : Input(1).output_like(x);
  const Output mean_weight = reduce_mean(weights);
  const Output is_label = equal(cast(range(0, classes), labels.dtype()), expand_dims(labels, -1));
  const Output factors = where(is_label, mean_weight, 0) - weights / cast(classes, x.dtype());
  return loss_of_label * mean_weight + reduce_sum(multiply_no_nan(shifted, factors), {.axes = {-1}});
}

WeightedLosses weighted_losses(const Input& logits, const Input& given_labels, const CrossEntropyOptions& options) {
  const Outputs in = Inputs{logits, given_labels}.outputs();
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1)) fail("cross_entropy: label_smoothing must be in [0, 1], not {}", smoothing);
  if (!is_index(in[1].dtype())) fail("cross_entropy: the labels must be int32 or int64, not {}", to_string(in[1]));
  const Output x = widened(in[0]);
  std::optional<Output> counts;
  if (options.ignore_label) counts = not_equal(cast<std::int64_t>(in[1]), *options.ignore_label);
  const auto if_counted = [&](const Output& value) { return counts ? where(*counts, value, 0) : value; };
  const Output labels = if_counted(in[1]);
  const Output loss_of_label = sparse_softmax_cross_entropy(x, labels);

  WeightedLosses result = {loss_of_label, {}};
  std::optional<Output> class_weights;
  if (options.class_weights) {
    class_weights = weights_of_classes(*options.class_weights, x);
    result.weights = if_counted(gather(*class_weights, labels));
    result.losses = loss_of_label * *result.weights;
  } else if (counts) {
    result.weights = cast(*counts, x.dtype());
  }
  if (smoothing > 0) {
    result.losses =
        (1 - smoothing) * result.losses + smoothing * mean_over_classes(x, labels, loss_of_label, class_weights);
  }
  result.losses = if_counted(result.losses);
  return result;
}

}  // namespace

Output cross_entropy_of_rows(const Input& logits, const Input& labels, const CrossEntropyOptions& options) {
  const Output losses = weighted_losses(logits, labels, options).losses;
  return logits.has_dtype() ? cast(losses, logits.dtype()) : losses;
}

Output mean_cross_entropy_of_rows(const Input& logits, const Input& labels, const CrossEntropyOptions& options) {
  const auto [losses, weights] = weighted_losses(logits, labels, options);
  const Output mean = weights ? reduce_sum(losses) / reduce_sum(*weights) : reduce_mean(losses);
  return logits.has_dtype() ? cast(mean, logits.dtype()) : mean;
}

}  // namespace symgrad::detail
