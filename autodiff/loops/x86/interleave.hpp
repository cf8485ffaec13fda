#pragma once

#include "steps.hpp"

namespace symgrad::detail::loops::x86 {

/// Reorders the steps from `first` on, which are the body of a loop over lanes, to interleave independent dependency
/// chains. A formula such as an exponential is one long chain, and the processor's out-of-order window is too short to
/// overlap several.
void interleave_chains(Steps& steps, std::size_t first);

}  // namespace symgrad::detail::loops::x86
