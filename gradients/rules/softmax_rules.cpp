#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/nn/softmax.hpp"
#include "../../ops/reduce/gradient_ops.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

Output row_sums(const Output& x) { return reduce_sum(x, {.axes = {-1}, .keep_dims = true}); }

// p = softmax(x)   =>   dx = p (dp - Σ p dp).   A masked class, whose p is 0, gets 0 whatever its dp.
Output through_softmax(const Output& p, const Output& dp) {
  return zero_product(p, dp - row_sums(zero_product(p, dp)));
}

// y = x - log Σ e^x   =>   dx = dy - e^y Σ dy.
void log_softmax_gradient(GradientContext& c) {
  c.set(0, c.grad(0) - multiply_no_nan(exp(c.output(0)), row_sums(c.grad(0))));
}

// Output 1 is the loss's derivative, softmax(x) less the labels, so second derivatives flow into it.
Output logits_gradient(const GradientContext& c, const Output& logits) {
  if (!c.incoming(0)) return through_softmax(softmax(logits), c.grad(1));
  const Output from_loss = multiply_no_nan(c.output(1), expand_dims(c.grad(0), 1));
  return c.incoming(1) ? from_loss + through_softmax(softmax(logits), c.grad(1)) : from_loss;
}

void cross_entropy_gradient(GradientContext& c) {
  const Output logits = broadcast_to(c.input(0), shape_of(c.output(1)));
  if (c.needs(0)) c.set(0, sum_like(logits_gradient(c, logits), c.input(0)));
  if (!c.needs(1)) return;
  const Output from_loss = multiply_no_nan(log_softmax(logits), expand_dims(c.grad(0), 1));
  c.set(1, sum_like(-(c.incoming(1) ? from_loss + c.grad(1) : from_loss), c.input(1)));
}

}  // namespace

void add_softmax_gradients(GradientRegistry& registry) {
  registry.add("Softmax", [](GradientContext& c) { c.set(0, through_softmax(c.output(0), c.grad(0))); });
  registry.add("LogSoftmax", log_softmax_gradient);
  registry.add("SparseSoftmaxCrossEntropyWithLogits",
               [](GradientContext& c) { c.set(0, logits_gradient(c, c.input(0))); });
  registry.add("SoftmaxCrossEntropyWithLogits", cross_entropy_gradient);
}

}  // namespace symgrad::detail
