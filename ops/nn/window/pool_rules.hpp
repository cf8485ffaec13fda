#pragma once

#include "../../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// `Engine::before_reader` for the kernel of MaxPoolGrad. The gradients of a ReLU before the pool, and of a bias before
/// that, can be computed on the pooled values, which are fewer. `pool` is the kernel of MaxPool.
std::optional<Output> before_max_pool_grad(const Node& grad, const Node& reader, const OpDef& pool);

}  // namespace symgrad::detail
