#include "activations.hpp"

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

}  // namespace symgrad
