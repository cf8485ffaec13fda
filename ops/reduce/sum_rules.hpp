// Rewrites of large reductions, so that they fuse with another pass over the same data, and run on whole vectors.
#pragma once

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// Moves the factors that are constant along the summed axes out of a Sum in a gradient. In a norm, those factors come
/// from a reduction of the same data, and the remaining sum no longer has to wait for it.
std::optional<Output> take_factors_out(const Node& sum);

/// Splits a reduction over a short last axis and long earlier ones in two: the earlier axes first, and then the last.
std::optional<Output> reduce_last_axis_last(const Node& reduction);

}  // namespace symgrad::detail
