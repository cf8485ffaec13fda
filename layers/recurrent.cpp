#include "recurrent.hpp"

#include "../autodiff/graph/node_data.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/array/join.hpp"
#include "../ops/array/shape.hpp"
#include "../ops/array/slice.hpp"
#include "../ops/control/scan.hpp"
#include "../ops/elementwise/check.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/linalg/matmul.hpp"
#include "parts.hpp"

namespace symgrad::layers {
namespace {

Initializer constant_per_gate(std::vector<double> values) {
  return [values = std::move(values)](Graph& graph, const Shape& shape, DType dtype) {
    const Output column = cast(graph.constant(Tensor::from(values, {values.size(), 1})), dtype);
    return reshape(broadcast_to(column, Shape{values.size(), shape[0] / std::ssize(values)}), shape);
  };
}

// [time, batch, 1]: false where a step is padding.
Output real_steps(const Output& x, const Output& lengths) {
  if (!detail::is_index(lengths.dtype()) || lengths.shape().rank() != 1)
    detail::fail("the lengths of sequences must be a vector of integers, not {}", to_string(lengths));
  const Output time = dim(x, 1);
  const Output each = reshape(cast<std::int64_t>(lengths), {1, dim(x, 0), 1});
  const Output fits = logical_and(each >= 0, each <= time);
  return reshape(range(0, time), {time, 1, 1}) <
         detail::checked(each, fits, "a sequence's length must be from 0 to the number of steps");
}

}  // namespace

Recurrent::Recurrent(std::string name, std::int64_t units, int state_parts, std::vector<double> gate_biases,
                     RecurrentOptions options, Location location)
    : Layer(std::move(name), {options.trainable, options.variable_dtype}, location),
      units_(units),
      state_parts_(state_parts),
      gate_biases_(std::move(gate_biases)),
      options_(std::move(options)) {
  require_positive("units", units);
}

Outputs Recurrent::first_state(const Output& x, const Outputs& given) const {
  const Output zeros = fill({dim(x, 0), units_}, Input(0).output_like(x));
  if (!given.empty() && std::ssize(given) != state_parts_)
    detail::fail("layer \"{}\" has a state of {} values, but was given {}", name(), state_parts_, given.size());
  Outputs state(state_parts_, zeros);
  for (std::size_t i = 0; i < given.size(); ++i) state[i] = broadcast_to(given[i], shape_of(zeros));
  return state;
}

RecurrentResult Recurrent::operator()(Input x, const RecurrentInputs& inputs) const {
  const Graph::NameScope scope = enter(x, 3, 3);
  const Output in = x.output();
  const std::int64_t gates = std::ssize(gate_biases_) * units_;
  const Output for_input = weight_for(in, "weight", {width_of(in), gates}, options_.initializer);
  const Output for_state = weight_for(in, "recurrent_weight", {units_, gates}, options_.initializer);
  const Output bias = weight_for(in, "bias", {gates}, constant_per_gate(gate_biases_));

  Outputs xs = {transpose(in, {1, 0, 2})};
  if (inputs.lengths) {
    xs.push_back(real_steps(in, *inputs.lengths));
    xs[0] = where(xs[1], xs[0], 0);  // Padding may hold anything, even NaN.
  }
  const auto in_running_order = [&](const Output& steps) { return options_.reverse ? reverse(steps, {0}) : steps; };
  std::ranges::transform(xs, xs.begin(), in_running_order);
  xs[0] = detail::project(xs[0], for_input) + bias;

  const auto body = [&](const Outputs& state, const Outputs& now) {
    Outputs next = step(now[0], detail::project(state[0], for_state), state);
    if (!inputs.lengths) return ScanResult{next, {next[0]}};
    const Output output = where(now[1], next[0], 0);
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(now[1], next[i], state[i]);
    return ScanResult{next, {output}};
  };
  const ScanResult result = scan(body, first_state(in, inputs.initial_state), xs);
  return {transpose(in_running_order(result.ys[0]), {1, 0, 2}), result.carry};
}

LSTM::LSTM(std::string name, std::int64_t units, RecurrentOptions options, Location location)
    : Recurrent(std::move(name), units, 2, {0, 1, 0, 0}, std::move(options), location) {}

Outputs LSTM::step(const Output& from_input, const Output& from_state, const Outputs& state) const {
  const Outputs gates = split(from_input + from_state, 4, 1);
  const Output cell = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(cell), cell};
}

GRU::GRU(std::string name, std::int64_t units, RecurrentOptions options, Location location)
    : Recurrent(std::move(name), units, 1, {0, 0, 0}, std::move(options), location) {}

Outputs GRU::step(const Output& from_input, const Output& from_state, const Outputs& state) const {
  const Output bias = weight_for(from_state, "recurrent_bias", {from_state.shape()[1]}, init::zeros());
  const Outputs x = split(from_input, 3, 1);
  const Outputs h = split(from_state + bias, 3, 1);
  const Output kept = sigmoid(x[0] + h[0]);
  return {kept * state[0] + (1 - kept) * tanh(x[2] + sigmoid(x[1] + h[1]) * h[2])};
}

}  // namespace symgrad::layers
