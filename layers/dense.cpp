#include "dense.hpp"

#include "../ops/elementwise/elementwise.hpp"
#include "parts.hpp"

namespace symgrad::layers {

Dense::Dense(std::string name, std::int64_t units, DenseOptions options, Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location),
      units_(units),
      options_(std::move(options)) {
  require_positive("units", units);
}

Output Dense::operator()(Input x) const {
  const Graph::NameScope scope = enter(x, 1);
  const Output in = x.output();
  Output out = detail::project(in, weight_for(in, "weight", {width_of(in), units_}, options_.initializer));
  if (options_.use_bias) out += weight_for(in, "bias", {units_}, init::zeros());
  return options_.activation ? options_.activation(out) : out;
}

}  // namespace symgrad::layers
