#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// `value`, but a run that needs it fails with `message` unless all of `holds` is true.
/// Elementwise kernels cannot fail, so an op with a condition on its operands' values puts this before itself.
Output checked(const Output& value, const Output& holds, std::string message);

}  // namespace symgrad::detail
