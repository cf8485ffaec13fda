#include "convolution.hpp"

#include "window/window_ops.hpp"

namespace symgrad {
namespace {

std::vector<std::int64_t> per_axis(std::array<int, 2> pair) { return {1, pair[0], pair[1], 1}; }

Attr padding_attr(Padding padding) { return {"padding", std::string(padding == Padding::same ? "SAME" : "VALID")}; }

Output convolve(std::string_view op, const Inputs& inputs, const ConvolutionOptions& options) {
  const Attrs attrs = {{"strides", per_axis(options.strides)},
                       padding_attr(options.padding),
                       {"dilations", per_axis(options.dilations)}};
  return apply_op(detail::window_op(op), inputs, attrs)[0];
}

Output pool(std::string_view op, const Input& images, const PoolOptions& options) {
  const Attrs attrs = {{"ksize", per_axis(options.size)},
                       {"strides", per_axis(options.strides.value_or(options.size))},
                       padding_attr(options.padding)};
  return apply_op(detail::window_op(op), {images}, attrs)[0];
}

}  // namespace

Output conv2d(Input images, Input filter, const ConvolutionOptions& options) {
  return convolve("Conv2D", {images, filter}, options);
}

Output depthwise_conv2d(Input images, Input filter, const ConvolutionOptions& options) {
  return convolve("DepthwiseConv2dNative", {images, filter}, options);
}

Output max_pool(Input images, const PoolOptions& options) { return pool("MaxPool", images, options); }

Output avg_pool(Input images, const PoolOptions& options) { return pool("AvgPool", images, options); }

}  // namespace symgrad
