#pragma once

#include "../registry.hpp"

namespace symgrad::detail {

/// The rule of any op that keeps the elements of input 0 in their order.
void reshaping_gradient(GradientContext& c);

/// `slices`, but zero where `keep`, which has their first axes, is false.
Output only_where(Output keep, const Output& slices);

}  // namespace symgrad::detail
