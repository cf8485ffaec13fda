#pragma once

#include "program.hpp"

namespace symgrad::detail {

/// Adds the copies that let every write work in place, and keep a run a transaction.
///
/// A write whose outputs nothing reads works on the variable itself, at the commit. Any other works on a copy, or
/// becomes its `early_form`, and the result is assigned at the commit. What a committing write reads is copied if it
/// may lie in a variable that the run writes. Results get memory of their own too, so that a kernel can write each
/// straight to its destination.
Program stage_writes(const Program& program);

/// The value whose memory `value` may share, through views and writes.
Value root_of(Value value);

}  // namespace symgrad::detail
