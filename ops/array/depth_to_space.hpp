// Moving elements between the channels and the spatial axes of [batch, spatial axes..., channels]. These are templates
// so that a program's own functions of the same names win (see ops/array/rearrange.hpp).
#pragma once

#include "rearrange.hpp"

namespace symgrad {

/// The order of the channels in the input of `depth_to_space`, or in the result of `space_to_depth`.
enum class DepthOrder {
  /// By position in the block, and then by channel. It is TensorFlow's order, and ONNX's DCR.
  blocks_first,
  /// By channel, and then by position in the block. It is that of PyTorch's `pixel_shuffle`, and ONNX's CRD.
  channels_first
};

namespace detail {

Output depth_as_space(const Input& x, std::int64_t block, DepthOrder order);
Output space_as_depth(const Input& x, std::int64_t block, DepthOrder order);

}  // namespace detail

/// Rearranges the channels of each position into a spatial block of extent `block` on each axis. With a block of 2,
/// [batch, height, width, 4 c] becomes [batch, 2 height, 2 width, c].
template <int = 0>
Output depth_to_space(Input x, detail::CountArgument block, DepthOrder order = DepthOrder::blocks_first) {
  return detail::depth_as_space(x, block.count, order);
}

/// The inverse of `depth_to_space`. `block` must divide each spatial extent.
template <int = 0>
Output space_to_depth(Input x, detail::CountArgument block, DepthOrder order = DepthOrder::blocks_first) {
  return detail::space_as_depth(x, block.count, order);
}

}  // namespace symgrad
