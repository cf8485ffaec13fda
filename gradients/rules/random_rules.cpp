#include "../../ops/elementwise/apply_map.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/reduce/gradient_ops.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

// Implicit reparameterisation: a draw x moves with alpha so that its quantile igamma(alpha, x) stays the same.
void random_gamma_gradient(GradientContext& c) {
  const Output slope = apply_map("RandomGammaGrad", {c.input(1), c.output(0)});
  c.set(1, sum_like(multiply_no_nan(slope, c.grad(0)), c.input(1)));
}

}  // namespace

void add_random_gradients(GradientRegistry& registry) {
  registry.add("RandomGamma", random_gamma_gradient);
  registry.add("RandomShuffle", gradient_of_expansion);
  for (const char* op : {"RandomUniform", "RandomStandardNormal", "TruncatedNormal", "RandomUniformInt", "Multinomial"})
    registry.add_non_differentiable(op);
}

}  // namespace symgrad::detail
