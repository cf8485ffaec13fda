#pragma once

#include <string_view>

#include "../../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// The convolution or pooling op of that name, or one of their gradient ops. It must exist.
const OpDef& window_op(std::string_view name);

}  // namespace symgrad::detail
