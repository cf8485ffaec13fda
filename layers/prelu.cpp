#include "prelu.hpp"

#include <cmath>

#include "../autodiff/graph/node_data.hpp"
#include "../ops/nn/activations.hpp"
#include "../ops/random/init.hpp"

namespace symgrad::layers {

PReLU::PReLU(std::string name, PReLUOptions options, Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location), options_(options) {
  if (!std::isfinite(options.initial_slope))
    detail::fail("layer \"{}\": initial_slope must be finite, not {}", this->name(), options.initial_slope);
}

Output PReLU::operator()(Input x) const {
  const Graph::NameScope scope = enter(x, 1);
  const Output in = x.output();
  if (!is_float(in.dtype())) detail::fail("layer \"{}\" needs floats, not {}", name(), to_string(in));
  const Shape shape = {options_.shared ? 1 : width_of(in)};
  return prelu(in, weight_for(in, "slope", shape, init::constant(options_.initial_slope)));
}

}  // namespace symgrad::layers
