// A scan computes its scalars one at a time, but only its recurrence has to. A costly map that the recurrence does not
// depend on, such as the logarithm in a likelihood, runs several times faster on the values of all steps at once.
#pragma once

#include <optional>

#include "../../autodiff/graph/output.hpp"

namespace symgrad::detail {

/// Moves such maps out of a simplified Scan, to run on whole stacks before or after the loop, and returns the new
/// outputs. A carry that only adds up their results becomes a reduction. Empty if there is nothing to move.
std::optional<Outputs> move_maps_across_steps(const Node& scan);

}  // namespace symgrad::detail
