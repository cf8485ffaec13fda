#pragma once

#include <memory>

#include "../graph/body.hpp"
#include "compile_options.hpp"
#include "plan.hpp"
#include "prune.hpp"

namespace symgrad::detail {

/// The part of a user's graph that a request needs, with its writes chained.
Pruned program_for(const Request& request, const std::vector<ValueType>& feed_types, bool optimize = true);

/// Runs the other passes, in order, on a program whose writes are chained.
std::shared_ptr<const Plan> compile(Program program, const CompileOptions& options);

/// Runs the passes for a body that becomes part of a serial kernel. Without `options`, it has been simplified.
Program program_for_kernel(Program program, const std::optional<CompileOptions>& options);

/// A body as a program, for `compile` or for a single pass.
Program as_program(const Body& body);

/// How many programs this process has compiled for runs and their bodies.
std::int64_t compilations();

}  // namespace symgrad::detail
