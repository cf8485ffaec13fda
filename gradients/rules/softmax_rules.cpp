#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/nn/softmax.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

Output row_sums(const Output& x) { return reduce_sum(x, {.axes = {-1}, .keep_dims = true}); }

// Softmax is invariant to a shift of all logits, so a row of dx sums to 0. The formulas cancel for a class whose
// probability p is near 1, so its gradient is taken as minus the sum of the others.
Output balanced(const Output& dx, const Output& p) {
  const Output dominates = p > 0.75;
  return where(dominates, -row_sums(where(dominates, 0, dx)), dx);
}

// p = softmax(x)   =>   dx = p (dp - Σ p dp).   A masked class, whose p is 0, gets 0 whatever its dp.
Output through_softmax(const Output& p, const Output& dp) {
  return balanced(zero_product(p, dp - row_sums(zero_product(p, dp))), p);
}

// y = x - log Σ e^x   =>   dx = dy - e^y Σ dy.
void log_softmax_gradient(GradientContext& c) {
  const Output p = exp(c.output(0));
  c.set(0, balanced(c.grad(0) - multiply_no_nan(p, row_sums(c.grad(0))), p));
}

// Output 1 is the loss's derivative, softmax(x) less 1 at the label, so second derivatives flow into it.
void sparse_cross_entropy_gradient(GradientContext& c) {
  const auto from_derivative = [&] { return through_softmax(softmax(c.input(0)), c.grad(1)); };
  if (!c.incoming(0)) return c.set(0, from_derivative());
  const Output from_loss = multiply_no_nan(c.output(1), expand_dims(c.grad(0), 1));
  c.set(0, c.incoming(1) ? from_loss + from_derivative() : from_loss);
}

}  // namespace

void add_softmax_gradients(GradientRegistry& registry) {
  registry.add("Softmax", [](GradientContext& c) { c.set(0, through_softmax(c.output(0), c.grad(0))); });
  registry.add("LogSoftmax", log_softmax_gradient);
  registry.add("SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy_gradient);
  // Its output 1 is the loss's derivative only if the labels sum to 1.
  registry.add("SoftmaxCrossEntropyWithLogits", gradient_of_expansion);
}

}  // namespace symgrad::detail
