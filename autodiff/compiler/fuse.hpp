#pragma once

#include "program.hpp"

namespace symgrad::detail {

/// Joins maps over one space into Fused nodes, with the reductions of them and the views and pieces between them, so
/// that their intermediate values never reach memory.
Program fuse(const Program& program);

}  // namespace symgrad::detail
