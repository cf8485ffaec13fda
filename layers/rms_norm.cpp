#include "rms_norm.hpp"

#include <cmath>

#include "../autodiff/graph/node_data.hpp"
#include "../ops/nn/normalization.hpp"
#include "../ops/random/init.hpp"

namespace symgrad::layers {

RMSNorm::RMSNorm(std::string name, RMSNormOptions options, Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location), options_(options) {
  if (!(options.epsilon >= 0 && std::isfinite(options.epsilon))) {
    detail::fail("layer \"{}\": epsilon must be finite and 0 or more, not {}", this->name(), options.epsilon);
  }
}

Output RMSNorm::operator()(Input x) const {
  const Graph::NameScope scope = enter(x, 1);
  const Output in = x.output();
  return rms_norm(in, weight_for(in, "gain", {width_of(in)}, init::constant(1)), options_.epsilon);
}

}  // namespace symgrad::layers
