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

/// Options of `hard_sigmoid`. The defaults are PyTorch's and Keras 3's.
struct HardSigmoidOptions {
  /// The slope.
  double alpha = 1.0 / 6;
  /// The value at 0.
  double beta = 0.5;
};

namespace detail {

Output hard_sigmoid_of(const Input& x, HardSigmoidOptions options);
Output hard_swish_of(const Input& x);
Output mish_of(const Input& x);
Output prelu_of(const Input& x, const Input& slope);

}  // namespace detail

// These are templates so that a program's own functions of the same names win (see ops/array/rearrange.hpp). To pass
// one as a function, write `sg::mish<>`.

/// `alpha * x + beta`, limited to [0, 1]. Its derivative at both kinks is 0.
template <int = 0>
Output hard_sigmoid(Input x, HardSigmoidOptions options = {}) {
  return detail::hard_sigmoid_of(x, options);
}
/// `x * hard_sigmoid(x)`. Its derivative is 0 at -3, and 1 at 3.
template <int = 0>
Output hard_swish(Input x) {
  return detail::hard_swish_of(x);
}
/// `x * tanh(softplus(x))`.
template <int = 0>
Output mish(Input x) {
  return detail::mish_of(x);
}
/// `x` above 0, and `slope * x` elsewhere. The two broadcast, so a vector has a slope for each channel.
template <int = 0>
Output prelu(Input x, Input slope) {
  return detail::prelu_of(x, slope);
}

}  // namespace symgrad
