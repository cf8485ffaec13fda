// Rewrites of a whole lowered body, which must know that a value has only one reader.
#pragma once

#include "../../../autodiff/graph/body.hpp"

namespace symgrad::detail::onnx_export {

/// For each node, how many inputs of needed nodes, and how many results, are among its outputs.
std::vector<int> count_readers(const Body& body);

/// Gives a Conv, a Gemm or a LayerNormalization the bias that is added to it, and the last also its gain.
void fuse_affine_steps(const Body& body);

}  // namespace symgrad::detail::onnx_export
