#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Picks the slices of `params` along `axis` that `indices` name; that axis is replaced by the axes of `indices`. An
/// index outside the axis, a negative one too, is an error. On axis 0 the gradient is sparse. The first `batch_dims`
/// axes of both operands are batch axes: each example has indices of its own.
Output gather(Input params, Input indices, int axis = 0, int batch_dims = 0);

}  // namespace symgrad
