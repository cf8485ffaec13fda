#pragma once

#include "../compiler/compile.hpp"

namespace symgrad::detail {

/// The compiler's `Evaluator`. It uses the kernels and the floating-point mode of a run, on the calling thread.
std::vector<Tensor> evaluate_program(Program program);

/// How a program is compiled to be run: with constants folded by `evaluate_program`.
inline CompileOptions options_for_run(bool optimize) { return {.optimize = optimize, .evaluate = evaluate_program}; }

}  // namespace symgrad::detail
