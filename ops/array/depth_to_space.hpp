// Moving elements between the channels and the spatial axes of [batch, spatial axes..., channels]. These are templates
// for the reason that rearrange.hpp gives.
#pragma once

#include "rearrange.hpp"

namespace symgrad {

/// How the many channels of the deep side are numbered.
enum class DepthOrder {
  /// By the place in the block, and then by channel. It is TensorFlow's order, and ONNX's DCR.
  blocks_first,
  /// By channel, and then by the place in the block. It is that of PyTorch's `pixel_shuffle`, and ONNX's CRD.
  channels_first
};

namespace detail {

Output depth_as_space(const Input& x, std::int64_t block, DepthOrder order);
Output space_as_depth(const Input& x, std::int64_t block, DepthOrder order);

}  // namespace detail

/// Makes the channels of each position into a block with the extent `block` on each spatial axis. With a block of 2,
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
