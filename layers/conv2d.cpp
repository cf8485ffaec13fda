#include "conv2d.hpp"

namespace symgrad::layers {

Conv2D::Conv2D(std::string name, std::int64_t filters, Conv2DOptions options, Location location)
    : ConvND(std::move(name), filters,
             {options.size,
              options.strides,
              options.padding,
              options.dilations,
              std::move(options.activation),
              options.use_bias,
              std::move(options.initializer),
              options.groups,
              options.pad_before,
              options.pad_after,
              {},
              options.trainable,
              options.variable_dtype},
             location) {}

}  // namespace symgrad::layers
