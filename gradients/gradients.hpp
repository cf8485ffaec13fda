#pragma once

#include "registry.hpp"

namespace symgrad {

/// What an `x` gets if `y` does not depend on it.
enum class Unconnected {
  /// Zeros of its shape.
  zeros,
  /// An InvalidArgument that names it.
  error
};

/// Options of `gradients`.
struct GradientOptions {
  /// The gradient that flows into `y`, with its shape. By default ones, which differentiates the sum of `y`.
  std::optional<Output> seed = {};
  /// What an `x` gets if `y` does not depend on it.
  Unconnected unconnected = Unconnected::zeros;
  /// The gradient rules. By default, the standard ones.
  const GradientRegistry* registry = nullptr;
  /// One seed for each of several `ys`, instead of `seed`.
  Outputs seeds = {};
  /// Whether a gradient of zero stays zero where a local derivative is inf or NaN. If false, it becomes NaN, as in IEEE
  /// arithmetic. Finite results are the same either way.
  bool keep_zeros = true;
};

/// Adds ops to the graph that compute the gradient of `y` for each of `xs`, which may be any float values.
/// The results are ordinary values, so they can be differentiated again. The new nodes are in the scope "gradients".
std::vector<Gradient> gradients(Input y, const Inputs& xs, const GradientOptions& options = {});
/// Adds ops for the gradient of the sum of several `ys`, in one backward pass. Their shapes and dtypes may differ.
std::vector<Gradient> gradients(std::initializer_list<Input> ys, const Inputs& xs, const GradientOptions& options = {});
/// Adds ops for the gradient of the sum of a vector of `ys`, in one backward pass.
std::vector<Gradient> gradients(const Outputs& ys, const Inputs& xs, const GradientOptions& options = {},
                                Location = Location::here());

}  // namespace symgrad
