// Rewrites of large reductions that let them join another pass over the same data, on whole vectors.
#pragma once

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// For a Sum in a gradient: takes the factors that do not change along its axes out of it. In a norm they come from a
/// reduction of the same data, and what is left need not wait for that.
std::optional<Output> take_factors_out(const Node& sum);

/// For a reduction of a short last axis and of long earlier ones: does those first, and the last by itself.
std::optional<Output> reduce_last_axis_last(const Node& reduction);

}  // namespace symgrad::detail
