#include "../../../../autodiff/io/context.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/nn/softmax.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

Output negative_log_likelihood(Input scores, Input labels) {
  const int batch_axes = rank_of(labels.output());
  return -gather(scores, labels, batch_axes, batch_axes);
}

// Ignored labels get a weight of 0, and are replaced by class 0 so that `each_loss` sees only valid ones.
Output weighted_loss(const OnnxNode& n, Output (*each_loss)(Input scores, Input labels)) {
  if (rank_of(n[1]) != rank_of(n[0]) - 1) fail("the labels {} do not fit {}", to_string(n[1]), to_string(n[0]));
  const Output all = cast<std::int64_t>(n[1]);
  const std::optional<Output> counts =
      n.has("ignore_index") ? std::optional(not_equal(all, n.integer("ignore_index"))) : std::nullopt;
  const auto if_counted = [&](const Output& x) { return counts ? where(*counts, x, 0) : x; };
  const Output labels = if_counted(all);
  Output losses = each_loss(channels_last(n[0]), labels);
  const Output weights = n.has_input(2) ? gather(n[2], labels) : broadcast_to(Input(1).output_like(n[0]), dims_of(all));
  losses = if_counted(n.has_input(2) ? losses * weights : losses);
  const std::string reduction = n.text("reduction", "mean");
  if (reduction == "none") return losses;
  if (reduction == "sum") return reduce_sum(losses);
  if (reduction != "mean") fail("reduction must be none, sum or mean, not {}", quote(reduction));
  return counts || n.has_input(2) ? reduce_sum(losses) / reduce_sum(if_counted(weights)) : reduce_mean(losses);
}

Output import_cross_entropy(OnnxNode& n) {
  if (n.has_output(1)) n.set(1, channels_first(log_softmax(channels_last(n[0]))));
  return weighted_loss(n, sparse_softmax_cross_entropy);
}

constexpr Adapter loss_table[] = {
    {"NegativeLogLikelihoodLoss", [](OnnxNode& n) { return weighted_loss(n, negative_log_likelihood); }, 3,
     "ignore_index reduction"},
    {"SoftmaxCrossEntropyLoss", import_cross_entropy, 3, "ignore_index reduction"},
};

}  // namespace

Adapters loss_adapters() { return loss_table; }

}  // namespace symgrad::detail::onnx_import
