#pragma once

#include <string_view>

namespace symgrad {
struct OpDef;
}

namespace symgrad::detail {

/// True for the ops of the first release. A program may have given any other name to an op of its own before the
/// library used it, so the library's rule of that name must leave such an op alone.
bool is_reserved_op_name(std::string_view name);

/// True for a program's op that only shares its name with one of the library's, whose rules say nothing about it.
bool is_namesake(const OpDef& op);

}  // namespace symgrad::detail
