// Array ops that only gradient rules and the exporter build.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

const OpDef& strided_slice_op();
const OpDef& strided_slice_grad_op();
const OpDef& gather_op();
const OpDef& gather_nd_op();
const OpDef& scatter_update_op();

/// The integers `first`, `first + 1` and so on, in row-major order, in a value with these extents.
Output numbered(const Output& first, const std::vector<Input>& extents);

/// For each index of a `scatter_update` into a value of that shape: true unless a later index overwrites the same
/// slice.
Output is_last_update(const Output& indices, const Output& shape);

}  // namespace symgrad::detail
