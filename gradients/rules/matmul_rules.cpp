#include "../../ops/linalg/matmul.hpp"
#include "../../ops/reduce/gradient_ops.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../registry.hpp"

namespace symgrad::detail {
namespace {

// C = A B   =>   dA = dC Bᵀ,   dB = Aᵀ dC.   A transposed operand gets the transpose of that.
void product_gradient(GradientContext& c, const char* a_flag, const char* b_flag) {
  const bool ta = c.node().attr<bool>(a_flag);
  const bool tb = c.node().attr<bool>(b_flag);
  const Output a = c.input(0);
  const Output b = c.input(1);
  const Output dc = c.grad(0);
  if (c.needs(0)) c.set(0, sum_like(ta ? matmul(b, dc, {tb, true}) : matmul(dc, b, {false, !tb}), a));
  if (c.needs(1)) c.set(1, sum_like(tb ? matmul(dc, a, {true, ta}) : matmul(a, dc, {!ta, false}), b));
}

}  // namespace

void add_matmul_gradients(GradientRegistry& registry) {
  registry.add("MatMul", [](GradientContext& c) { product_gradient(c, "transpose_a", "transpose_b"); });
  registry.add("BatchMatMulV2", [](GradientContext& c) { product_gradient(c, "adj_x", "adj_y"); });
}

}  // namespace symgrad::detail
