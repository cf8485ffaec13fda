// Rewrites of a whole lowered body, which join several ONNX nodes into one.
#pragma once

#include "../../../autodiff/graph/body.hpp"

namespace symgrad::detail::onnx_export {

/// For each node, the number of uses of its outputs, by needed nodes and as results.
std::vector<int> count_readers(const Body& body);

/// The vector that `value` is a reshape of, if it broadcasts along just that axis of `whole`.
std::optional<Value> vector_along(Value value, const Extents& whole, int axis);

/// Replaces formulas for which ONNX has an op, which engines can then fold into the convolution before it.
void find_formulas(const Body& body);

/// Calls `find_formulas`. Then fuses a following bias into a Conv, Gemm or LayerNormalization, and a gain into the
/// last.
void fuse(const Body& body);

}  // namespace symgrad::detail::onnx_export
