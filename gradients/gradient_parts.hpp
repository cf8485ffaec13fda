// What `gradients` shares with the transforms and the optimizers.
#pragma once

#include "gradients.hpp"

namespace symgrad::detail {

/// Throws unless all are floats of the graph of `y`.
void require_differentiable(const Output& y, const Outputs& xs);

/// Returns `direction`, a seed or a tangent, checked to have the dtype and shape of `value`. `what` names it in errors.
Output direction_for(const Output& value, const Output& direction, std::string_view what);

/// Casts a gradient to another float dtype. A sparse one stays sparse, and a dense one keeps its `made_dense_by`.
Gradient cast_gradient(const Gradient& gradient, DType dtype);

/// As `gradients`, but an `x` that `y` does not depend on gets none, whatever the options say.
std::vector<std::optional<Gradient>> connected_gradients(const Output& y, const Outputs& xs,
                                                         const GradientOptions& options);

}  // namespace symgrad::detail
