#pragma once

#include "program.hpp"

namespace symgrad::detail {

/// Joins connected map ops of one shape into Fused nodes, whose intermediate values never reach memory.
Program fuse(const Program& program);

}  // namespace symgrad::detail
