#pragma once

#include "program.hpp"

namespace symgrad::detail {

/// Lets each node take over the work of the nodes that only it reads, where its op knows how. See `Engine::absorb`.
Program absorb(const Program& program);

}  // namespace symgrad::detail
