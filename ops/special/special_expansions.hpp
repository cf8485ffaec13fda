#pragma once

#include <functional>
#include <string_view>

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// The special function of that name in terms of ops that TensorFlow has; empty if it has that op.
std::function<Outputs(const Node&)> special_expansion_for(std::string_view name);

}  // namespace symgrad::detail
