#include "activations.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/apply_map.hpp"
#include "../elementwise/elementwise.hpp"

namespace symgrad {

using detail::apply_map;

Output relu6(Input x) { return apply_map("Relu6", {x}); }
Output leaky_relu(Input x, double alpha) { return apply_map("LeakyRelu", {x}, {{"alpha", alpha}}); }
Output elu(Input x) { return apply_map("Elu", {x}); }
Output selu(Input x) { return apply_map("Selu", {x}); }
Output softplus(Input x) { return apply_map("Softplus", {x}); }
Output softsign(Input x) { return apply_map("Softsign", {x}); }
Output gelu(Input x) { return apply_map("Gelu", {x}); }
Output gelu_erf(Input x) { return apply_map("GeluErf", {x}); }
Output silu(Input x) { return apply_map("Silu", {x}); }

namespace detail {

// Computed as relu6(6 alpha x + 6 beta) / 6, so that the default kinks are exactly at -3 and 3.
Output hard_sigmoid_of(const Input& x, HardSigmoidOptions options) {
  if (!is_float(x.dtype())) fail("hard_sigmoid and hard_swish need floats, not {}", to_string(x.output()));
  return relu6(x * (6 * options.alpha) + 6 * options.beta) * (1.0 / 6);
}

Output hard_swish_of(const Input& x) { return multiply_no_nan(x, hard_sigmoid_of(x, {})); }

Output mish_of(const Input& x) { return apply_map("Mish", {x}); }

Output prelu_of(const Input& x, const Input& slope) { return where(x > 0, x, x * slope); }

}  // namespace detail
}  // namespace symgrad
