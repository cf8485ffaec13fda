#pragma once

#include "steps.hpp"

namespace symgrad::detail::loops::x86 {

/// Reorders the steps from `first` on, which are the body of a loop over lanes, so that independent chains take turns.
/// A formula such as an exponential is one long chain, and the processor does not look far enough ahead to overlap
/// them.
void interleave_chains(Steps& steps, std::size_t first);

}  // namespace symgrad::detail::loops::x86
