#pragma once

#include <memory>

#include "../runtime/debug_options.hpp"
#include "../runtime/inspect/probes.hpp"

namespace symgrad::detail {

/// Checks the watches of a run, and adds the values that they name to its request. The observer passes those values
/// to the debug ops. It must not outlive `options`.
std::unique_ptr<Observer> make_watcher(const debug::DebugOptions& options, Request& request);

}  // namespace symgrad::detail
