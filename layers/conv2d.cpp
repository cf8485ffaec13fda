#include "conv2d.hpp"

#include "../ops/elementwise/elementwise.hpp"

namespace symgrad::layers {

Conv2D::Conv2D(std::string name, std::int64_t filters, Conv2DOptions options, Location location)
    : Layer(std::move(name), location), filters_(filters), options_(std::move(options)) {
  require_positive("filters", filters);
  require_positive("size", std::ranges::min(options_.size));
  require_positive("strides", std::ranges::min(options_.strides));
  require_positive("dilations", std::ranges::min(options_.dilations));
}

Output Conv2D::operator()(Input images) const {
  const Graph::NameScope scope = enter(images, 4, 4);
  const Output in = images.output();
  const Shape shape = {options_.size[0], options_.size[1], width_of(in), filters_};
  const Variable filter = weight(in.graph(), "weight", in.dtype(), shape, options_.initializer);
  Output out = conv2d(in, filter, {options_.strides, options_.padding, options_.dilations});
  if (options_.use_bias) out += weight(in.graph(), "bias", in.dtype(), {filters_}, init::zeros());
  return options_.activation ? options_.activation(out) : out;
}

}  // namespace symgrad::layers
