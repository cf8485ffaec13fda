#include "convolution.hpp"

#include "window/sliding.hpp"

namespace symgrad {
namespace detail {

template <class Options>
Output convolved(const Input& x, const Input& filter, const Options& options) {
  const Outputs operands = Inputs{x, filter}.outputs();
  return convolve(operands[0], operands[1], sliding_of(options, options.strides));
}

template <std::size_t Axes>
Output convolved_transposed(const Input& x, const Input& filter, const TransposedConvolutionOptions<Axes>& options) {
  const Outputs operands = Inputs{x, filter}.outputs();
  return convolve_transposed(operands[0], operands[1], sliding_of(options, options.strides), options.groups);
}

template <class Options>
Output pooled(const Input& x, const Options& options, bool takes_max) {
  Sliding sliding = sliding_of(options, options.strides.value_or(options.size));
  for (std::size_t i = 0; i < options.size.size(); ++i) sliding.axes[i].size = options.size[i];
  sliding.ceil_mode = options.ceil_mode;
  sliding.counts_padding = options.count_padding;
  return (takes_max ? window_max : window_mean)(x.output(), sliding);
}

template Output convolved(const Input&, const Input&, const ConvolutionNDOptions<1>&);
template Output convolved(const Input&, const Input&, const ConvolutionNDOptions<3>&);
template Output convolved_transposed(const Input&, const Input&, const TransposedConvolutionOptions<1>&);
template Output convolved_transposed(const Input&, const Input&, const TransposedConvolutionOptions<2>&);
template Output convolved_transposed(const Input&, const Input&, const TransposedConvolutionOptions<3>&);
template Output pooled(const Input&, const PoolNDOptions<1>&, bool);
template Output pooled(const Input&, const PoolNDOptions<3>&, bool);

}  // namespace detail

Output conv2d(Input images, Input filter, const ConvolutionOptions& options) {
  return detail::convolved(images, filter, options);
}

Output depthwise_conv2d(Input images, Input filter, const ConvolutionOptions& options) {
  const Outputs operands = Inputs{images, filter}.outputs();
  return detail::convolve_depthwise(operands[0], operands[1], detail::sliding_of(options, options.strides));
}

Output max_pool(Input images, const PoolOptions& options) { return detail::pooled(images, options, true); }

Output avg_pool(Input images, const PoolOptions& options) { return detail::pooled(images, options, false); }

}  // namespace symgrad
