#pragma once

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// Rewrites a sum in which one term is mostly zeros as an in-place update of the other, which touches only the non-zero
/// elements. The gradient of an indexed read then costs as little as the read. See `Engine::add_to`.
std::optional<Outputs> add_in_place(const Node& sum);

}  // namespace symgrad::detail
