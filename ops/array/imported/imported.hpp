// Ops that TensorFlow's frozen models hold. They have no public functions, since symgrad has plainer ways to say each.
#pragma once

#include "../../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// Output `i` is input `i`.
const OpDef& identity_n_op();

/// Its input, unless it is fed. Builders and shape rules learn only the shape that it declares.
const OpDef& placeholder_with_default_op();

/// The shape to which two shapes broadcast.
const OpDef& broadcast_args_op();

/// TensorFlow wraps a dilated convolution in these two. Each is the other's gradient.
const OpDef& space_to_batch_op();
const OpDef& batch_to_space_op();

}  // namespace symgrad::detail
