// Recurrent layers, for inputs of shape [batch, time, features]. Their gates are in Keras's order.
#pragma once

#include <optional>

#include "../ops/random/init.hpp"
#include "layer.hpp"

namespace symgrad::layers {

/// For LSTM and GRU.
struct RecurrentOptions {
  /// Run from the last step to the first. The outputs are still in the input's order.
  bool reverse = false;
  /// The initializer of both weights.
  Initializer initializer = init::glorot_uniform();
  ///@{
  /// As in `WeightOptions`.
  bool trainable = true;
  std::optional<DType> variable_dtype = {};
  ///@}
};

/// The optional inputs of one call of a recurrent layer.
struct RecurrentInputs {
  /// The state before the first step, laid out as `RecurrentResult::state`. By default, zeros.
  Outputs initial_state = {};
  /// The length of each sequence. The steps from there on are padding: they leave the state alone and give zeros.
  std::optional<Output> lengths = {};
};

/// What a recurrent layer gives.
struct RecurrentResult {
  /// The output of every step, as [batch, time, units].
  Output outputs;
  /// The state after the last step, each [batch, units]: the output h and, for an LSTM, the cell c.
  Outputs state;
};

/// The loop of a recurrent layer, with "weight" [features, gates × units], "recurrent_weight" [units, gates × units]
/// and "bias" [gates × units].
class Recurrent : public Layer {
 public:
  /// Runs over the sequences `x`, of shape [batch, time, features].
  RecurrentResult operator()(Input x, const RecurrentInputs& inputs = {}) const;
  virtual ~Recurrent() = default;

 protected:
  /// Makes a layer whose state has `state_parts` values. `gate_biases` has the initial bias of each gate.
  Recurrent(std::string name, std::int64_t units, int state_parts, std::vector<double> gate_biases,
            RecurrentOptions options, Location = Location::here());
  /// Builds the next state from `x weight + bias` and `h recurrent_weight`.
  virtual Outputs step(const Output& from_input, const Output& from_state, const Outputs& state) const = 0;

 private:
  Outputs first_state(const Output& x, const Outputs& given) const;

  std::int64_t units_;
  int state_parts_;
  std::vector<double> gate_biases_;
  RecurrentOptions options_;
};

/// A long short-term memory layer.
/// With the gates i, f, g and o:  c = σ(f) c + σ(i) tanh(g);  h = σ(o) tanh(c). The bias of f starts at 1.
class LSTM : public Recurrent {
 public:
  /// Makes the layer. `units` is the width of h and of c.
  LSTM(std::string name, std::int64_t units, RecurrentOptions options = {}, Location = Location::here());

 protected:
  Outputs step(const Output& from_input, const Output& from_state, const Outputs& state) const override;
};

/// A gated recurrent unit layer.
/// With the gates z, r and n:  h = σ(z) h + (1 - σ(z)) tanh(n from the input + σ(r) n from the state).
/// The state's term in the gates has a bias of its own, "recurrent_bias".
class GRU : public Recurrent {
 public:
  /// Makes the layer. `units` is the width of h.
  GRU(std::string name, std::int64_t units, RecurrentOptions options = {}, Location = Location::here());

 protected:
  Outputs step(const Output& from_input, const Output& from_state, const Outputs& state) const override;
};

}  // namespace symgrad::layers
