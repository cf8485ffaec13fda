#pragma once

#include "../../../autodiff/graph/prepare_context.hpp"

namespace symgrad::detail {

/// For any number of queries, a block of them at a time.
void prepare_attention_in_blocks(PrepareContext& c);
void prepare_attention_grad(PrepareContext& c);
void prepare_attention_bias_grad(PrepareContext& c);

/// True if there are so few queries that reading the keys costs more than multiplying by them.
bool has_few_queries(const PrepareContext& c);
void prepare_attention_of_few_queries(PrepareContext& c);

}  // namespace symgrad::detail
