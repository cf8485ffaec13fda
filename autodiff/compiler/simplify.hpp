#pragma once

#include "compile_options.hpp"

namespace symgrad::detail {

/// Replaces each op that has no kernel by its expansion and, if `optimize`, merges, folds and applies each op's own
/// `simplify` rule. The nodes that those build get the same treatment, so one sweep goes all the way.
/// A program for which a second sweep could find nothing is returned as it is, with the same graph.
Program simplify(const Program& program, const CompileOptions& options);

}  // namespace symgrad::detail
