#include "conv_nd.hpp"

#include "../autodiff/graph/node_data.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/nn/window/sliding.hpp"

namespace symgrad::layers {

template <std::size_t Axes, bool IsTransposed>
ConvND<Axes, IsTransposed>::ConvND(std::string name, std::int64_t filters, ConvNDOptions<Axes> options,
                                   Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location),
      filters_(filters),
      options_(std::move(options)) {
  require_positive("filters", filters);
  require_positive("size", std::ranges::min(options_.size));
  require_positive("strides", std::ranges::min(options_.strides));
  require_positive("dilations", std::ranges::min(options_.dilations));
  require_positive("groups", options_.groups);
  if (!IsTransposed && options_.output_padding != std::array<int, Axes>()) {
    detail::fail("layer \"{}\": only a transposed convolution has output_padding", this->name());
  }
}

template <std::size_t Axes, bool IsTransposed>
Output ConvND<Axes, IsTransposed>::operator()(Input x) const {
  const Graph::NameScope scope = enter(x, Axes + 2, Axes + 2);
  const Output in = x.output();
  const std::int64_t channels = width_of(in);
  const int groups = options_.groups;
  if (channels % groups != 0 || filters_ % groups != 0) {
    detail::fail("layer \"{}\": {} groups cannot share {} channels and {} filters", name(), groups, channels, filters_);
  }
  std::vector<std::int64_t> shape(options_.size.begin(), options_.size.end());
  shape.push_back((IsTransposed ? filters_ : channels) / groups);
  shape.push_back(IsTransposed ? channels : filters_);
  const Output filter = weight_for(in, "weight", shape, options_.initializer);
  const detail::Sliding sliding = detail::sliding_of(options_, options_.strides);
  Output out = IsTransposed ? convolve_transposed(in, filter, sliding, groups) : convolve(in, filter, sliding);
  if (options_.use_bias) out += weight_for(in, "bias", {filters_}, init::zeros());
  return options_.activation ? options_.activation(out) : out;
}

template class ConvND<1>;
template class ConvND<2>;
template class ConvND<3>;
template class ConvND<1, true>;
template class ConvND<2, true>;
template class ConvND<3, true>;

}  // namespace symgrad::layers
