// Attention and its gradients as plain ops, for export and for higher derivatives. These store the weights whole.
#pragma once

#include "../../../autodiff/graph/output.hpp"

namespace symgrad::detail {

Outputs expand_attention(const Node& node);
Outputs expand_attention_grad(const Node& node);
Outputs expand_attention_bias_grad(const Node& node);

}  // namespace symgrad::detail
