#pragma once

#include <functional>

#include "../autodiff/graph/input.hpp"

namespace symgrad {

/// Returns `block(inputs)`, with gradient checkpointing: the backward pass computes the block again instead of keeping
/// the values inside it. That trades time for memory. Random ops give the same values both times.
///
/// `block` is called once. It may use outer values and read variables. It may write them only through `with_effects`,
/// as a batch norm does, and without using the new values. Those writes happen once, in a run that needs any result.
Outputs recompute(const std::function<Outputs(const Outputs&)>& block, const Inputs& inputs);

}  // namespace symgrad
