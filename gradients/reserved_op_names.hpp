#pragma once

#include <string_view>

namespace symgrad::detail {

/// True for the ops of the first release. A program may have given any other name to an op of its own before the
/// library used it, so the library's rule of that name must leave such an op alone.
bool is_reserved_op_name(std::string_view name);

}  // namespace symgrad::detail
