#pragma once

#include "../../autodiff/graph/op_def.hpp"
#include "../array/shape.hpp"

namespace symgrad::detail {

class LowerContext;

/// Passes on `value`, but a run that needs it fails with `message` unless all of `holds` is true. Elementwise kernels
/// cannot fail, so an op with a condition on its operands' values puts this before itself.
Output checked(const Output& value, const Output& holds, std::string message);

/// The kernel and the lowering of such an op: they copy input 0, and fail unless all of input 1 is true. In `format`,
/// {1} is the index of the first false element, and {4} is `text`.
void prepare_check(PrepareContext& c, const char* format, std::string_view text = {});
bool lower_check(LowerContext& c, const char* format, std::string_view text = {});

/// Passes on `value`, and checks that it has this shape. It copies nothing. An expansion replaces its node's shape rule
/// too, so it repeats that rule's checks with this. `what` names the two shapes in the error.
Output with_checked_shape(const Output& value, const ShapeInput& shape, std::string what = {});

/// Passes on `value`, and checks that it is a scalar or has the shape of `like`.
Output scalar_or_shaped_like(const Output& value, const Output& like);

}  // namespace symgrad::detail
