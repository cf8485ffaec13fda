#include "dropout.hpp"

#include "../autodiff/graph/node_data.hpp"
#include "../ops/random/random.hpp"
#include "parts.hpp"

namespace symgrad::layers {

Dropout::Dropout(double rate, Location location) : rate_(rate) {
  detail::set_current_location(location);
  if (!(rate >= 0 && rate < 1)) detail::fail("Dropout: the rate must be in [0, 1), not {}", rate);
}

Output Dropout::operator()(Input x, Input training) const {
  detail::set_current_location(x.location());
  const Output in = x.output();
  const detail::TrainingFlag mode(training, in.graph());
  return mode.may_train() && rate_ > 0 ? mode.choose(dropout(in, rate_), in) : in;
}

}  // namespace symgrad::layers
