#pragma once

#include "../optimizer.hpp"

namespace symgrad::detail {

/// Tells the graph's StepForecaster how `owner` trains the variable from now on. `update` is the node that
/// `Optimizer::apply` built, if it was called.
void note_update(const std::string& owner, const Variable& variable, const Gradient& gradient,
                 const std::optional<Operation>& update);

}  // namespace symgrad::detail
