#include "norms.hpp"

#include <cmath>
#include <numeric>

#include "../autodiff/graph/node_data.hpp"
#include "../ops/array/dims.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/array/shape.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/nn/centering.hpp"
#include "../ops/nn/normalization.hpp"
#include "../ops/random/init.hpp"
#include "../ops/state/state.hpp"
#include "../ops/state/update.hpp"
#include "parts.hpp"

namespace symgrad::layers {
namespace {

void check_epsilon(const Layer& layer, double epsilon) {
  if (!(epsilon >= 0 && std::isfinite(epsilon)))
    detail::fail("layer \"{}\": epsilon must be finite and 0 or more, not {}", layer.name(), epsilon);
}

// This is an in-place update, not an assign, so that several calls of the layer in one run all count.
Operation move_towards(const Variable& average, const Output& value, const Output& share) {
  detail::Handles::graph(average.graph()).variables[detail::Handles::node(average).variable].is_batch_statistic = true;
  const Output rate = cast(share, average.dtype());
  return detail::apply_update(
      {average}, cast(value, average.dtype()), {},
      [&](Outputs& averages, const Output& target) { averages[0] += multiply_no_nan(target - averages[0], rate); });
}

}  // namespace

LayerNorm::LayerNorm(std::string name, LayerNormOptions options, Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location), options_(options) {
  check_epsilon(*this, options.epsilon);
}

Output LayerNorm::operator()(Input x) const {
  const Graph::NameScope scope = enter(x, 1);
  const Output in = x.output();
  const Output gain = weight_for(in, "gain", {width_of(in)}, init::constant(1));
  return layer_norm(in, gain, weight_for(in, "bias", gain.shape(), init::zeros()), options_.epsilon);
}

GroupNorm::GroupNorm(std::string name, std::int64_t groups, LayerNormOptions options, Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location),
      groups_(groups),
      options_(options) {
  require_positive("groups", groups);
  check_epsilon(*this, options.epsilon);
}

Output GroupNorm::operator()(Input x) const {
  const Graph::NameScope scope = enter(x, 2);
  const Output in = x.output();
  if (width_of(in) % groups_ != 0)
    detail::fail("layer \"{}\": {} groups do not divide {} channels", name(), groups_, width_of(in));
  const Output gain = weight_for(in, "gain", {width_of(in)}, init::constant(1));
  return group_norm(in, groups_, gain, weight_for(in, "bias", gain.shape(), init::zeros()), {options_.epsilon});
}

InstanceNorm::InstanceNorm(std::string name, LayerNormOptions options, Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location), options_(options) {
  check_epsilon(*this, options.epsilon);
}

Output InstanceNorm::operator()(Input x) const {
  const Graph::NameScope scope = enter(x, 3);
  const Output in = x.output();
  const Output gain = weight_for(in, "gain", {width_of(in)}, init::constant(1));
  return instance_norm(in, gain, weight_for(in, "bias", gain.shape(), init::zeros()), {options_.epsilon});
}

RMSNorm::RMSNorm(std::string name, RMSNormOptions options, Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location), options_(options) {
  check_epsilon(*this, options.epsilon);
}

Output RMSNorm::operator()(Input x) const {
  const Graph::NameScope scope = enter(x, 1);
  const Output in = x.output();
  return rms_norm(in, weight_for(in, "gain", {width_of(in)}, init::constant(1)), options_.epsilon);
}

BatchNorm::BatchNorm(std::string name, BatchNormOptions options, Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location), options_(options) {
  check_epsilon(*this, options.epsilon);
  if (!(options.momentum >= 0 && options.momentum <= 1))
    detail::fail("layer \"{}\": momentum must be in [0, 1], not {}", this->name(), options.momentum);
}

Output BatchNorm::operator()(Input x, Input training) const {
  const Graph::NameScope scope = enter(x, 2);
  const Output given = x.output();
  const detail::TrainingFlag mode(training, given.graph());
  const Shape channels = {width_of(given)};
  const Output in = cast(given, detail::arithmetic_dtype(given.dtype()));
  const Output gain = cast(weight_for(given, "gain", channels, init::constant(1)), in.dtype());
  const Output bias = cast(weight_for(given, "bias", channels, init::zeros()), in.dtype());
  const auto average = [&](const char* name, double initial) {
    const DType dtype = detail::arithmetic_dtype(options_.variable_dtype.value_or(in.dtype()));
    return weight(in.graph(), name, dtype, channels, init::constant(initial), {.trainable = false});
  };
  const Variable moving_mean = average("moving_mean", 0);
  const Variable moving_variance = average("moving_variance", 1);
  const Output mean = cast(moving_mean, in.dtype());
  const Output variance = cast(moving_variance, in.dtype());
  const auto normalized = [&](const Output& distance, const Output& mean_square) {
    return cast(distance * (gain * rsqrt(mean_square + options_.epsilon)) + bias, given.dtype());
  };
  if (!mode.may_train() || !options_.trainable) return normalized(in - mean, variance);

  std::vector<int> axes(in.shape().rank() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  const auto [rough_mean, rest_of_mean, batch] = detail::centering_of(in, {.axes = axes});
  // An empty batch has no moments.
  const Output count = detail::product_of(detail::dims_of(in)).output_in(in.graph());
  const Output step = cast(count > 0, in.dtype()) * (1 - options_.momentum);
  const Output share = mode.choose(step, Input(0).output_like(in));
  const Output distance = in - mode.choose(rough_mean, mean) - mode.choose(rest_of_mean, zeros_like(mean));
  return with_effects(
      normalized(distance, mode.choose(batch.variance, variance)),
      {move_towards(moving_mean, batch.mean, share), move_towards(moving_variance, batch.variance, share)});
}

}  // namespace symgrad::layers
