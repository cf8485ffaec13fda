#pragma once

#include <string_view>

namespace symgrad {
struct OpDef;
}

namespace symgrad::detail {

/// True for the ops of the first release. A program may have given any other name to an op of its own before the
/// library used it, so the library's rule of that name must leave such an op alone.
bool is_reserved_op_name(std::string_view name);

/// True for a program's op that has the name of one of the library's. The library's rules must not be applied to it.
bool shadows_standard_op(const OpDef& op);

}  // namespace symgrad::detail
