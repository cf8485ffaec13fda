#pragma once

#include "program.hpp"

namespace symgrad::detail {

/// Makes each write start from the write to that variable before it, and commits the last one.
///
/// After this a write is an ordinary function from old values to new ones, and other passes need not know about it.
/// Refuses a program in which an overwrite would silently discard an earlier write.
void chain_writes(Program& program);

}  // namespace symgrad::detail
