// Limits on gradients. A sparse gradient stays sparse and gives what the dense one would: its repeated rows are added
// up first. Bounds are numbers or scalars of the graph. The gradient of a 16-bit variable becomes float32.
#pragma once

#include "../optimizer.hpp"

namespace symgrad {

/// Limits each element of the gradients to [low, high]. For a sparse gradient, that range must include 0.
std::vector<GradientAndVariable> clip_by_value(const std::vector<GradientAndVariable>& gradients, Input low,
                                               Input high);

/// Scales each gradient down by itself, if need be, to a Euclidean norm of `max_norm`.
std::vector<GradientAndVariable> clip_by_norm(const std::vector<GradientAndVariable>& gradients, Input max_norm);

/// Scales all gradients down by one factor, if need be, to a global norm of `max_norm`.
std::vector<GradientAndVariable> clip_by_global_norm(const std::vector<GradientAndVariable>& gradients, Input max_norm);

/// Returns the Euclidean norm of all the gradients as one vector, in the widest of their dtypes. Its squares do not
/// overflow.
Output global_norm(const std::vector<GradientAndVariable>& gradients, Location = Location::here());

}  // namespace symgrad
