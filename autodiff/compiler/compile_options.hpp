#pragma once

#include <vector>

#include "program.hpp"

namespace symgrad::detail {

/// Runs a program that has no arguments, and returns its results. The executor supplies one for constant folding.
using Evaluator = std::vector<Tensor> (*)(Program program);

struct CompileOptions {
  /// False leaves out every pass that is not needed to run at all.
  bool optimize = true;
  /// Without it, only the values that shape rules know are folded.
  Evaluator evaluate = nullptr;
  /// Whether it adds to `compilations()`, and is printed for SYMGRAD_PRINT_AFTER.
  bool is_reported = true;
};

}  // namespace symgrad::detail
