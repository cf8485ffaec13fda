#pragma once

#include "registry.hpp"

namespace symgrad::detail {

/// A value and its cotangent, from which a backward pass starts.
struct Seed {
  Output value;
  Gradient gradient;
};

using MaybeGradients = std::vector<std::optional<Gradient>>;

/// Walks back from the seeds, through the nodes that lie between them and `xs`, and calls each one's rule.
/// An `x` that no gradient reaches gets none.
MaybeGradients backpropagate(const std::vector<Seed>& seeds, const Outputs& xs, const GradientRegistry& registry);

/// Finds the gradients of a node's inputs by differentiating an equivalent subgraph, its twin. `twin` builds the node's
/// outputs from aliases of `inputs`, which have the values of the node's.
MaybeGradients gradients_of_twin(const GradientContext& c, Outputs inputs,
                                 const std::function<Outputs(const Outputs&)>& twin);

/// Gives each input its gradient, if it has one.
void set_gradients(GradientContext& c, const MaybeGradients& gradients);

/// Gradients flattened to a list of values, as a body must return them. `counts[i]` is 0 if gradient `i` is absent, 1
/// if it is dense, and 3 for the values, indices and shape of a sparse one.
struct FlatGradients {
  std::vector<std::int64_t> counts;
  Outputs parts;

  static FlatGradients from(const MaybeGradients& gradients);
  MaybeGradients gradients() const;
};

/// `registry`, or the standard one if it is null.
const GradientRegistry& registry_or_standard(const GradientRegistry* registry);

/// The registry that the options `registry` and `keep_zeros` select. `keep_zeros` is stored in the registry, so that it
/// reaches the rules of bodies and `GradientContext::call_rule`.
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

/// Returns a new Identity of `value`, whose gradient counts only the uses that are built on the alias.
Output fresh_alias(const Output& value);

}  // namespace symgrad::detail
