#pragma once

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// For a node that adds two values: the same sum, by ops that touch only the few elements where one of them is not
/// zero, if it is such a value. So the gradient of an indexed read costs what the read did. See `Engine::add_to`.
std::optional<Outputs> add_in_place(const Node& sum);

}  // namespace symgrad::detail
