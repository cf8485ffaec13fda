#pragma once

#include "push_forward.hpp"

namespace symgrad::detail {

/// The tangents of the `wanted` outputs of a loop, a branch or a recomputed block. None for any other node.
std::optional<Tangents> tangents_through_body(const Node& node, const Tangents& inputs, const std::vector<bool>& wanted,
                                              ForwardPass& pass);

}  // namespace symgrad::detail
