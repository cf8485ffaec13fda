// RNN, GRU and LSTM, each direction as one scan. The products with the inputs are made for all steps at once.
#include <map>

#include "../../../../autodiff/graph/body.hpp"
#include "../../../../autodiff/io/context.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/control/scan_builder.hpp"
#include "../../../../ops/elementwise/check.hpp"
#include "../../../../ops/linalg/matmul.hpp"
#include "../../../../ops/nn/activations.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

using Activation = std::function<Output(const Output&)>;

enum RecurrentInput { sequences, input_weights, state_weights, biases, lengths, first_state, first_cell, peepholes };

/// Returns a node's activations in order. One with parameters consumes the next entries of `activation_alpha` and
/// `activation_beta`.
class ActivationList {
 public:
  explicit ActivationList(const OnnxNode& n)
      : names_(n.texts("activations")), alphas_(n.numbers("activation_alpha")), betas_(n.numbers("activation_beta")) {}

  Activation next(std::string name) {
    if (!names_.empty() && used_names_ == names_.size()) fail("it lists too few activations");
    if (!names_.empty()) name = names_[used_names_++];
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    static const std::map<std::string_view, Output (*)(Input)> plain = {
        {"relu", relu}, {"tanh", tanh}, {"sigmoid", sigmoid}, {"softsign", softsign}, {"softplus", softplus}};
    if (const auto found = plain.find(name); found != plain.end()) return found->second;
    if (name == "leakyrelu") return [a = alpha(0.01)](const Output& x) { return leaky_relu(x, a); };
    if (name == "thresholdedrelu") return [a = alpha(1)](const Output& x) { return where(x > a, x, 0); };
    if (name == "elu") return [a = alpha(1)](const Output& x) { return where(x > 0, x, a * elu(x)); };
    if (name == "affine") return [a = alpha(1), b = beta(0)](const Output& x) { return a * x + b; };
    if (name == "scaledtanh") return [a = alpha(1), b = beta(1)](const Output& x) { return a * tanh(b * x); };
    if (name != "hardsigmoid") fail("the activation {} is not known", quote(name));
    return [a = alpha(0.2), b = beta(0.5)](const Output& x) { return clip_by_value(a * x + b, 0, 1); };
  }

 private:
  double alpha(double fallback) { return used_alphas_ < alphas_.size() ? alphas_[used_alphas_++] : fallback; }
  double beta(double fallback) { return used_betas_ < betas_.size() ? betas_[used_betas_++] : fallback; }

  std::vector<std::string> names_;
  std::vector<double> alphas_, betas_;
  std::size_t used_names_ = 0, used_alphas_ = 0, used_betas_ = 0;
};

/// One direction of a node.
struct Direction {
  const OnnxNode& node;
  int index;
  std::vector<Activation> activations = {};

  Output parameter(int input) const { return node[input][index]; }
  Output clipped(const Output& x) const {
    return node.has("clip") ? clip_by_value(x, -node.number("clip"), node.number("clip")) : x;
  }
  Output activate(int which, const Output& x) const { return activations[which](clipped(x)); }
};

/// A kind of recurrent cell. `step` gets the input's term of the gates, with its bias, and the state, and returns the
/// next state.
struct Cell {
  std::vector<std::string> default_activations;
  int state_parts;
  /// True if the recurrent bias is added to the input's term. Otherwise `step` adds it.
  bool joins_biases;
  Outputs (*step)(const Direction&, const Output& from_input, const Outputs& state);
};

Output from_state(const Output& state, const Output& weights) { return matmul(state, weights, {.transpose_b = true}); }

Outputs rnn_step(const Direction& d, const Output& from_input, const Outputs& state) {
  return {d.activate(0, from_input + from_state(state[0], d.parameter(state_weights)))};
}

Outputs gru_step(const Direction& d, const Output& from_input, const Outputs& state) {
  const Outputs x = split(from_input, 3, 1);
  const Output weights = d.parameter(state_weights);
  const Output all = from_state(state[0], weights);
  const bool resets_product = d.node.flag("linear_before_reset");
  const Outputs h =
      split(resets_product && d.node.has_input(biases) ? all + split(d.parameter(biases), 2, 0)[1] : all, 3, 1);
  const Output kept = d.activate(0, x[0] + h[0]);
  const Output reset = d.activate(0, x[1] + h[1]);
  const Output recurrent_term = resets_product ? reset * h[2] : from_state(reset * state[0], split(weights, 3, 0)[2]);
  return {kept * state[0] + (1 - kept) * d.activate(1, x[2] + recurrent_term)};
}

// The gates are in the order input, output, forget, cell.
Outputs lstm_step(const Direction& d, const Output& from_input, const Outputs& state) {
  const Outputs gates = split(from_input + from_state(state[0], d.parameter(state_weights)), 4, 1);
  const auto gate = [&](int which, const Output& cell) {
    if (!d.node.has_input(peepholes)) return d.activate(0, gates[which]);
    return d.activate(0, gates[which] + split(d.parameter(peepholes), 3, 0)[which] * cell);
  };
  const Output input_gate = gate(0, state[1]);
  const Output kept = d.node.flag("input_forget") ? 1 - input_gate : gate(2, state[1]);
  const Output cell = kept * state[1] + input_gate * d.activate(1, gates[3]);
  return {gate(1, cell) * d.activations[2](cell), cell};
}

// [time, batch, 1]: false where a step is padding.
Output real_steps(const Output& x, const Output& counts) {
  const Output time = dim(x, 0);
  const Output each = reshape(cast<std::int64_t>(counts), {1, dim(x, 1), 1});
  const Output fits = logical_and(each >= 0, each <= time);
  return reshape(range(0, time), {time, 1, 1}) <
         checked(each, fits, "a sequence's length must be from 0 to the number of steps");
}

// `x` has the time first.
ScanResult run_direction(const Direction& d, const Cell& cell, const Output& x, bool is_reversed) {
  const OnnxNode& n = d.node;
  Outputs xs = {x};
  if (n.has_input(lengths)) {
    xs.push_back(real_steps(x, n[lengths]));
    xs[0] = where(xs[1], x, 0);  // Padding may hold anything, even NaN.
  }
  xs[0] = matmul(xs[0], d.parameter(input_weights), {.transpose_b = true});
  if (n.has_input(biases)) {
    const Outputs both = split(d.parameter(biases), 2, 0);
    xs[0] += cell.joins_biases ? both[0] + both[1] : both[0];
  }
  const ShapeInput state_shape = {dim(x, 1), dim(n[state_weights], 2)};
  Outputs state;
  for (int input = first_state; input < first_state + cell.state_parts; ++input) {
    const Output first =
        n.has_input(input) ? with_axis_moved(n[input], n.flag("layout") ? 1 : 0, 0)[d.index] : Input(0).output_like(x);
    state.push_back(broadcast_to(first, state_shape));
  }
  const auto body = [&](const Outputs& before, const Outputs& now) {
    Outputs next = cell.step(d, now[0], before);
    if (now.size() == 1) return ScanResult{next, {next[0]}};
    const Output output = where(now[1], next[0], 0);
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(now[1], next[i], before[i]);
    return ScanResult{next, {output}};
  };
  return scan_in_direction(body, state, xs, is_reversed);
}

Output import_recurrent(OnnxNode& n, const Cell& cell) {
  const std::string direction = n.text("direction", "forward");
  if (direction != "forward" && direction != "reverse" && direction != "bidirectional")
    fail("the direction {} is not known", quote(direction));
  const int count = direction == "bidirectional" ? 2 : 1;
  for (const int input : {sequences, input_weights, state_weights}) {
    if (rank_of(n[input]) != 3) fail("input {} must have 3 axes, but is {}", input, to_string(n[input]));
  }
  if (!may_be_equal(n[state_weights].shape(), {count, any, n.integer("hidden_size", any)}))
    fail("its direction and hidden_size do not fit the weights {}", to_string(n[state_weights]));
  const int batch_first = n.flag("layout") ? 1 : 0;
  const Output x = with_axis_moved(n[sequences], batch_first, 0);
  ActivationList activations(n);
  std::vector<Outputs> results(1 + cell.state_parts);
  for (int index = 0; index < count; ++index) {
    Direction d = {n, index};
    for (const std::string& name : cell.default_activations) d.activations.push_back(activations.next(name));
    const ScanResult result = run_direction(d, cell, x, index == 1 || direction == "reverse");
    results[0].push_back(result.ys[0]);
    for (int part = 0; part < cell.state_parts; ++part) results[1 + part].push_back(result.carry[part]);
  }
  for (int part = 1; part <= cell.state_parts; ++part) n.set(part, stack(results[part], batch_first));
  // Exporters put the directions beside each other next, which then takes no second copy.
  const Output steps = stack(results[0], 2);
  return transpose(steps, batch_first != 0 ? std::vector{1, 0, 2, 3} : std::vector{0, 2, 1, 3});
}

constexpr Adapter recurrent_table[] = {
    {"GRU",
     [](OnnxNode& n) {
       return import_recurrent(n, {{"Sigmoid", "Tanh"}, 1, !n.flag("linear_before_reset"), gru_step});
     },
     6, "activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset"},
    {"LSTM", [](OnnxNode& n) { return import_recurrent(n, {{"Sigmoid", "Tanh", "Tanh"}, 2, true, lstm_step}); }, 8,
     "activation_alpha activation_beta activations clip direction hidden_size layout input_forget"},
    {"RNN", [](OnnxNode& n) { return import_recurrent(n, {{"Tanh"}, 1, true, rnn_step}); }, 6,
     "activation_alpha activation_beta activations clip direction hidden_size layout"},
};

}  // namespace

Adapters recurrent_adapters() { return recurrent_table; }

}  // namespace symgrad::detail::onnx_import
