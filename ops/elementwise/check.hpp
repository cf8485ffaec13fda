#pragma once

#include "../array/shape.hpp"

namespace symgrad::detail {

/// `value`, but a run that needs it fails with `message` unless all of `holds` is true.
/// Elementwise kernels cannot fail, so an op with a condition on its operands' values puts this before itself.
Output checked(const Output& value, const Output& holds, std::string message);

/// `value`, which must have this shape. It copies nothing.
/// An expansion replaces its node's shape rule too, so it repeats that rule's checks with this.
/// `what` names the two shapes in the error.
Output with_checked_shape(const Output& value, const ShapeInput& shape, std::string what = {});

/// `value`, which must be a scalar or have the shape of `like`.
Output scalar_or_shaped_like(const Output& value, const Output& like);

}  // namespace symgrad::detail
