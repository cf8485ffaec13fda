// Rewrites of a whole lowered body, which join several ONNX nodes into one.
#pragma once

#include "../../../autodiff/graph/body.hpp"

namespace symgrad::detail::onnx_export {

/// For each node, how many inputs of needed nodes, and how many results, are among its outputs.
std::vector<int> count_readers(const Body& body);

/// The vector that `value` is a reshape of, if it broadcasts along just that axis of `whole`.
std::optional<Value> vector_along(Value value, const Extents& whole, int axis);

/// Replaces formulas for which ONNX has an op, which engines can then fold into the convolution before it.
void find_formulas(const Body& body);

/// After `find_formulas`, gives a Conv, a Gemm or a LayerNormalization the bias that is added to it, and the last also
/// its gain.
void fuse(const Body& body);

}  // namespace symgrad::detail::onnx_export
