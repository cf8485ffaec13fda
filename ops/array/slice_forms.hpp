// How slices and their gradients join regions and serial kernels.
#pragma once

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// Lowerings for subscripts that are known only at run time.
bool lower_block(LowerContext& c);
bool lower_strided_slice(LowerContext& c);
bool lower_slice_grad(LowerContext& c);

void pieces_of_slice_grad(Pieces& c);
int borders_of_slice_grad(const NodeData& node);
std::optional<Output> add_slice_grad_to(const Node& node, const Output& base);

}  // namespace symgrad::detail
