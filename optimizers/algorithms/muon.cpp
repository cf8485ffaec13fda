#include "muon.hpp"

#include <algorithm>
#include <cmath>

#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/linalg/matmul.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../../ops/state/state.hpp"
#include "../option_checks.hpp"
#include "running_mean.hpp"

namespace symgrad {
namespace {

constexpr int most_newton_schulz_steps = 99;

// The Newton-Schulz iteration, with the Gram matrix of the shorter side.
Output orthogonalized(const Output& matrix, bool is_tall, const MuonOptions& options) {
  const auto [a, b, c] = options.ns_coefficients;
  Output x = xdivy(matrix, maximum(norm(matrix), options.epsilon));
  for (int step = 0; step < options.ns_steps; ++step) {
    const Output gram = matmul(x, x, {.transpose_a = is_tall, .transpose_b = !is_tall});
    const Output polynomial = b * gram + c * matmul(gram, gram);
    x = a * x + (is_tall ? matmul(x, polynomial) : matmul(polynomial, x));
  }
  return x;
}

bool has_inputs_first(const Variable& variable, const MuonOptions& options) {
  if (options.inputs_first) return options.inputs_first(variable);
  return detail::Handles::graph(variable.graph()).variables[detail::Handles::node(variable).variable].has_inputs_first;
}

double rate_adjustment(const Variable& variable, const MuonOptions& options) {
  const int input_axis = has_inputs_first(variable, options) ? 0 : 1;
  const auto inputs = static_cast<double>(std::max<std::int64_t>(variable.shape()[input_axis], 1));
  const auto outputs = static_cast<double>(variable.shape()[1 - input_axis]);
  switch (options.adjust_lr_fn) {
    case MuonAdjustment::original:
      return std::sqrt(std::max(1.0, outputs / inputs));
    case MuonAdjustment::match_rms_adamw:
      return 0.2 * std::sqrt(std::max(outputs, inputs));
    case MuonAdjustment::spectral_unclamped:
      return std::sqrt(outputs / inputs);
  }
  detail::fail("Muon: adjust_lr_fn is none of the values of MuonAdjustment");
}

}  // namespace

Muon::Muon(MuonOptions options, Location location) : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("Muon", location);
  checks.not_negative("learning_rate", options_.learning_rate);
  checks.not_negative("weight_decay", options_.weight_decay);
  checks.share("momentum", options_.momentum);
  for (const double coefficient : options_.ns_coefficients) checks.finite("ns_coefficients", coefficient);
  checks.not_negative("epsilon", options_.epsilon);
  if (options_.ns_steps < 0 || options_.ns_steps > most_newton_schulz_steps) {
    detail::fail("Muon: ns_steps must be from 0 to {}, not {}", most_newton_schulz_steps, options_.ns_steps);
  }
}

Operation Muon::update(const Variable& variable, const Gradient& gradient) {
  const Shape shape = variable.shape();
  if (shape.rank() != 2) {
    detail::fail("Muon updates only matrices, not {}\n  List its variables, and give the others to AdamW.",
                 to_string(variable));
  }
  const Output g = gradient.dense();
  const Variable buffer = slot(variable, "momentum_buffer");
  const Output mean = detail::running_mean(buffer, g, options_.momentum);
  const Output ahead = options_.nesterov ? detail::running_mean(mean, g, options_.momentum) : mean;
  const Output direction = orthogonalized(ahead, shape[0] > shape[1], options_);

  const Output rate = options_.learning_rate.like(variable);
  const Output kept = 1 - rate * options_.weight_decay;
  const Output size = rate * rate_adjustment(variable, options_);
  const auto formula = [&](Output& x, Outputs& /*slots*/, const Output& u) { x = kept * x - size * u; };
  return group({assign(buffer, mean), apply(variable, {}, direction, false, formula)});
}

}  // namespace symgrad
