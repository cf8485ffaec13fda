// Derivatives that are built from forward and backward passes. Like gradients, their results are ordinary values of
// the graph. Where `y` does not depend on an `x`, the derivative is zero.
#pragma once

#include <functional>

#include "batching/batching_registry.hpp"
#include "registry.hpp"

namespace symgrad {

/// Options of the transforms.
struct TransformOptions {
  /// The gradient rules. By default, the standard ones.
  const GradientRegistry* registry = nullptr;
  /// As in GradientOptions: if false, 0 times inf is NaN.
  bool keep_zeros = true;
  /// The batching rules, by which `vmap` runs the passes of a Jacobian together. By default, the standard ones.
  const BatchingRegistry* batching = nullptr;
  /// About how much memory those passes may take together, beside the result. Any more of them run one chunk after
  /// another.
  std::int64_t chunk_bytes = std::int64_t{64} << 20;
};

/// Returns the Jacobian-vector product: how `y` changes as each of `xs` moves along its tangent, which has its shape.
/// It differentiates each op's gradient rule, so the ops that a user's own rule builds need rules too. Through a loop,
/// it stores nothing for each step.
Output jvp(Input y, const Inputs& xs, const Inputs& tangents, const TransformOptions& options = {});

/// Returns the Hessian of the sum of `y` times a vector, in one part for each of `xs`. It costs a few gradients.
Outputs hvp(Input y, const Inputs& xs, const Inputs& vectors, const TransformOptions& options = {});

/// Returns the derivative of each element of `y` by each of `x`. It has the shape of `y` and then that of `x`, and the
/// dtype of `x`. It is one batched pass for whichever of the two is smaller, so its graph does not grow with them.
Output jacobian(Input y, Input x, const TransformOptions& options = {});

/// Returns the `jacobian` of `y` for each of `xs`, from the same passes.
template <int = 0>
Outputs jacobians(Input y, const Inputs& xs, const TransformOptions& options = {});

/// Returns the second derivatives of the sum of `y`, with the shape of `x` twice.
Output hessian(Input y, Input x, const TransformOptions& options = {});

/// Returns the blocks of the Hessian of the sum of `y` for several `xs`. Block `[i][j]` has the shape of `xs[i]` and
/// then that of `xs[j]`.
template <int = 0>
std::vector<Outputs> hessians(Input y, const Inputs& xs, const TransformOptions& options = {});

/// Returns the gradient of each example's loss for each of `xs`, along a new axis 0. The cost is linear in the
/// examples.
///
/// The examples lie along axis 0 of each of `batch`. `loss` is called once, on a batch of one example.
Outputs per_example_gradients(const std::function<Output(const Outputs& example)>& loss, const Inputs& batch,
                              const Inputs& xs, const TransformOptions& options = {});

}  // namespace symgrad
