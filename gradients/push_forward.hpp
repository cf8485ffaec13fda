// Forward mode. It needs no rules of its own: a gradient rule is linear in the gradient that it gets, so the backward
// pass of one node's rule gives that node's tangents. Only loops and branches are built again, with tangents beside
// their values, and so they store nothing.
#pragma once

#include <exception>

#include "backpropagate.hpp"

namespace symgrad::detail {

/// None stands for zeros.
using Tangents = std::vector<std::optional<Output>>;

/// How `ys` change as each of `xs` moves along its tangent.
Tangents push_forward(const Outputs& xs, const Tangents& tangents, const Outputs& ys, const GradientRegistry& registry);

/// What the walks over a graph and over the bodies in it share.
struct ForwardPass {
  const GradientRegistry& registry;
  /// Constants that stand for tangents which lack a rule, with that error. It matters only if a result needs one, and
  /// does not where `custom_gradient` stands in for the rule.
  std::vector<std::pair<const NodeData*, std::exception_ptr>> gaps = {};

  /// As `push_forward`, but it only notes a missing rule.
  Tangents walk(const Outputs& xs, const Tangents& tangents, const Outputs& ys);
};

/// Seeds whose backward pass is that of the sum of each gradient times its tangent.
std::vector<Seed> seeds_along(const MaybeGradients& gradients, const Tangents& tangents);

}  // namespace symgrad::detail
