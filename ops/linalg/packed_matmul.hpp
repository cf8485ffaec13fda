#pragma once

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// The product of two float matrices, with `b` first packed into the panels that the kernel reads. That copy is a value
/// of its own, so it is made once for all the tiles of rows, steps of a loop and other products that need it.
Output packed_matmul(const Output& a, const Output& b);

}  // namespace symgrad::detail
