#pragma once

#include "registry.hpp"

namespace symgrad::detail {

/// A value, and the gradient that flows into it.
struct Seed {
  Output value;
  Gradient gradient;
};

using MaybeGradients = std::vector<std::optional<Gradient>>;

/// Walks back from the seeds, through the nodes that lie between them and `xs`, and calls each one's rule.
/// An `x` that no gradient reaches gets none.
MaybeGradients backpropagate(const std::vector<Seed>& seeds, const Outputs& xs, const GradientRegistry& registry);

/// `registry`, or the standard one if it is null.
const GradientRegistry& registry_or_standard(const GradientRegistry* registry);

/// A stand-in for `value` that nothing else uses, so that its gradient counts only the uses that are built on it.
Output fresh_alias(const Output& value);

}  // namespace symgrad::detail
