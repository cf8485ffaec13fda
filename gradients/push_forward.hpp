// Forward mode. It needs no rules of its own: a gradient rule is linear in its cotangent, so transposing it, by a
// backward pass, gives the node's tangents. Loops and branches are instead built again with tangents beside their
// values, so they store no residuals.
#pragma once

#include <exception>

#include "backpropagate.hpp"

namespace symgrad::detail {

/// One tangent for each value. An empty one stands for zeros.
using Tangents = std::vector<std::optional<Output>>;

/// Returns the tangents of `ys`, given those of `xs`: a Jacobian-vector product.
Tangents push_forward(const Outputs& xs, const Tangents& tangents, const Outputs& ys, const GradientRegistry& registry);

/// The state of one forward-mode pass, shared by the graph and the bodies in it.
struct ForwardPass {
  const GradientRegistry& registry;
  /// For each tangent that lacks a rule: the constant that stands in for it, and the error. That is thrown only if a
  /// result needs the tangent, which it does not if a `custom_gradient` bypasses the op.
  std::vector<std::pair<const NodeData*, std::exception_ptr>> missing_rules = {};

  /// As `push_forward`, but it records a missing rule instead of throwing.
  Tangents walk(const Outputs& xs, const Tangents& tangents, const Outputs& ys);
};

/// Returns the seeds that differentiate the sum of the inner products of `gradients[i]` and `tangents[i]`.
std::vector<Seed> seeds_along(const MaybeGradients& gradients, const Tangents& tangents);

}  // namespace symgrad::detail
