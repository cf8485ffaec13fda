// How Scan and While nodes run.
#pragma once

#include "../../autodiff/compiler/program.hpp"
#include "scan_builder.hpp"

namespace symgrad::detail {

class Executable;

inline constexpr const char* unbounded_loop_message = "the condition still holds after max_iterations, {} steps";

/// The step of a loop, with its carries.
Program step_program(const NodeData& loop);

/// Prepares a loop as one serial kernel, or as one for each range of rows. If a step needs all threads, or has shapes
/// that depend on data, it runs step by step instead.
void prepare_loop(PrepareContext& c);

/// Builds the loop into a serial kernel.
bool lower_loop(LowerContext& c);

/// Runs `step`, which is compiled from `step_program`, once for each step.
void prepare_steps(PrepareContext& c, Executable& step);

}  // namespace symgrad::detail
