#pragma once

#include "nest.hpp"

namespace symgrad::detail {

/// The nests that compute the outputs of a Fused node, for the shapes and strides in `c`. Views turn into strides, and
/// the space is cut where a joined or padded value passes from one piece to the next. Empty if the space is.
List<Nest> nests_of_region(const PrepareContext& c);

}  // namespace symgrad::detail
