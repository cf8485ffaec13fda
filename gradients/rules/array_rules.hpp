#pragma once

#include "../registry.hpp"

namespace symgrad::detail {

/// The rule of any op that keeps the elements of input 0 in their order.
void reshaping_gradient(GradientContext& c);

}  // namespace symgrad::detail
