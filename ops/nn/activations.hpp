// Activations. `relu`, `sigmoid` and `tanh` are among the elementwise ops.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// `x` limited to [0, 6]. Its derivative at both kinks is 0.
Output relu6(Input x);
/// `x` above 0, and `alpha * x` elsewhere.
Output leaky_relu(Input x, double alpha = 0.2);
/// `x` from 0 up, and `exp(x) - 1` below.
Output elu(Input x);
/// The scaled ELU of self-normalising networks.
Output selu(Input x);
/// `log(1 + exp(x))`, which does not overflow.
Output softplus(Input x);
/// `x / (1 + |x|)`.
Output softsign(Input x);
/// GELU in its tanh form: `x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2`.
Output gelu(Input x);
/// GELU in its exact form: `x (1 + erf(x / √2)) / 2`.
Output gelu_erf(Input x);
/// `x * sigmoid(x)`, also known as swish.
Output silu(Input x);

}  // namespace symgrad
