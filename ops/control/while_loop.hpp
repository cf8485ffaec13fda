#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Options of `while_loop`.
struct WhileOptions {
  /// A run in which the condition still holds after this many steps is an error.
  std::optional<std::int64_t> max_iterations = {};
};

/// Applies `body` to the carries, starting from `initial`, for as long as `condition` holds, and returns the last ones.
/// The condition is a bool scalar. It can be differentiated to any order; the number of steps counts as a constant
/// there.
///
/// Each function is called once, to build one step. It may use outer values and read variables, but not write them.
/// Each carry keeps its dtype and shape. What depends on no carry is computed once, not in each step.
/// A C++ float among `initial` takes the dtype of the first float there that has one.
Outputs while_loop(const std::function<Output(const Outputs&)>& condition,
                   const std::function<Outputs(const Outputs&)>& body, const Inputs& initial,
                   const WhileOptions& options = {});

}  // namespace symgrad
