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

/// The gradients of a node's inputs, found by differentiating a twin of it: `twin` gets stand-ins for `inputs`, which
/// have the values of the node's, and builds its outputs from them.
MaybeGradients gradients_of_twin(const GradientContext& c, Outputs inputs,
                                 const std::function<Outputs(const Outputs&)>& twin);

/// Gives each input its gradient, if it has one.
void set_gradients(GradientContext& c, const MaybeGradients& gradients);

/// Gradients as the results of a body. Each has no part, one dense part, or the three parts of its slices.
struct FlatGradients {
  std::vector<std::int64_t> counts;
  Outputs parts;

  static FlatGradients from(const MaybeGradients& gradients);
  MaybeGradients gradients() const;
};

/// `registry`, or the standard one if it is null.
const GradientRegistry& registry_or_standard(const GradientRegistry* registry);

/// The registry that the options `registry` and `keep_zeros` ask for. The choice travels with it into bodies, and
/// `GradientContext::call_rule` acts on it.
class RulesInUse {
 public:
  RulesInUse(const GradientRegistry* registry, bool keep_zeros);

  operator const GradientRegistry&() const& { return changed_ ? *changed_ : given_; }
  // The registry may live in this object.
  operator const GradientRegistry&() const&& = delete;

 private:
  const GradientRegistry& given_;
  std::optional<GradientRegistry> changed_;
};

/// A stand-in for `value` that nothing else uses, so that its gradient counts only the uses that are built on it.
Output fresh_alias(const Output& value);

}  // namespace symgrad::detail
