#pragma once

#include "../../autodiff/graph/prepare_context.hpp"

namespace symgrad::detail {

/// The inputs of both ops, with any strides. Only the gradient has the last.
enum AttentionInput { query_input, key_input, value_input, mask_input, result_grad_input };

void prepare_attention(PrepareContext& c);
void prepare_attention_grad(PrepareContext& c);

}  // namespace symgrad::detail
