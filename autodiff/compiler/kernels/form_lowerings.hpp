#pragma once

#include "lowering.hpp"

namespace symgrad::detail {

/// Lowers a map, a region, a small reduction, or a node that is made of pieces. False for others, and for those whose
/// own kernels are better.
bool lower_by_form(LowerContext& c);

}  // namespace symgrad::detail
