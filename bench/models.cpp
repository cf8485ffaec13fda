#include "models.hpp"

#include <cmath>
#include <map>
#include <numbers>
#include <stdexcept>

#include "workloads.hpp"

namespace bench {
namespace {

namespace sg = symgrad;
using sg::Output;
using sg::Outputs;

// The layer whose weight is parameter `at`, and whose bias is the next.
Output dense(const Output& x, const Outputs& p, std::size_t at) { return sg::matmul(x, p[at]) + p[at + 1]; }

Output layers(const Outputs& p, Output x, Output (*activation)(sg::Input)) {
  for (std::size_t at = 0; at + 2 < p.size(); at += 2) x = activation(dense(x, p, at));
  return dense(x, p, p.size() - 2);
}

Output cross_entropy(const Output& logits, const Output& labels) {
  return sg::reduce_mean(sg::sparse_softmax_cross_entropy(logits, labels));
}

Output mean_square(const Output& x) { return sg::reduce_mean(sg::square(x)); }

Output tiny(const Outputs& p, const Outputs& batch) { return mean_square(layers(p, batch[0], sg::tanh) - batch[1]); }

Output mlp(const Outputs& p, const Outputs& batch) { return cross_entropy(layers(p, batch[0], sg::relu), batch[1]); }

Output bags(const Outputs& p, const Outputs& batch) {
  return cross_entropy(dense(sg::sparse_segment_mean(p[0], batch[0], batch[1]), p, 1), batch[2]);
}

Output cnn(const Outputs& p, const Outputs& batch) {
  Output x = batch[0];
  for (const std::size_t at : {0, 2}) {
    x = sg::max_pool(sg::relu(sg::conv2d(x, p[at], {.padding = sg::Padding::same}) + p[at + 1]));
  }
  return cross_entropy(dense(sg::reshape(x, {-1, p[4].shape()[0]}), p, 4), batch[1]);
}

Output self_attention(const Output& qkv, int heads) {
  const sg::Shape shape = qkv.shape();
  Outputs parts = sg::split(qkv, 3, 2);
  for (Output& part : parts) part = sg::transpose(sg::reshape(part, {shape[0], shape[1], heads, -1}), {0, 2, 1, 3});
  const Output mixed = sg::attention(parts[0], parts[1], parts[2], {.causal = true});
  return sg::reshape(sg::transpose(mixed, {0, 2, 1, 3}), {shape[0], shape[1], -1});
}

Output transformer(const Outputs& p, const Outputs& batch) {
  const auto norm = [&](const Output& x, std::size_t at) { return sg::layer_norm(x, p[at], p[at + 1]); };
  Output x = sg::gather(p[0], batch[0]) + p[1];
  std::size_t at = 2;
  for (; at + 4 < p.size(); at += 12) {
    x = x + dense(self_attention(dense(norm(x, at), p, at + 2), 4), p, at + 4);
    x = x + dense(sg::gelu(dense(norm(x, at + 6), p, at + 8)), p, at + 10);
  }
  return cross_entropy(dense(norm(x, at), p, at + 2), sg::reshape(batch[1], {batch[0].shape()[0], -1}));
}

Output lstm(const Outputs& p, const Outputs& batch) {
  const Output zeros =
      sg::fill({sg::dim(batch[0], 1), p[1].shape()[0]}, p[1].graph().constant(sg::Tensor::scalar(0.0F)));
  const auto step = [&](const Outputs& state, const Outputs& x) {
    const Outputs gates = sg::split(x[0] + sg::matmul(state[0], p[1]), 4, 1);
    const Output c = sg::sigmoid(gates[1]) * state[1] + sg::sigmoid(gates[0]) * sg::tanh(gates[2]);
    return sg::ScanResult{{sg::sigmoid(gates[3]) * sg::tanh(c), c}, {}};
  };
  const Output h = sg::scan(step, {zeros, zeros}, {sg::matmul(batch[0], p[0]) + p[2]}).carry[0];
  return cross_entropy(dense(h, p, 3), batch[1]);
}

Output pinn(const Outputs& p, const Outputs& batch) {
  const auto u_at = [&](const Output& x, const Output& t) { return layers(p, sg::concat({x, t}, 1), sg::tanh); };
  const Output u = u_at(batch[0], batch[1]);
  const std::vector<sg::Gradient> du = sg::gradients(u, {batch[0], batch[1]});
  const Output u_xx = sg::gradients(du[0], {batch[0]})[0];
  return mean_square(du[1] + u * du[0] - kViscosity * u_xx) +
         mean_square(u_at(batch[2], sg::zeros_like(batch[2])) - batch[3]);
}

Output mixture(const Outputs& p, const Outputs& batch) {
  const Output z = (sg::expand_dims(batch[0], 1) - p[1]) * sg::exp(-p[2]);
  const Output log_weights = p[0] - sg::reduce_logsumexp(p[0]) - p[2] - std::log(2 * std::numbers::pi) / 2;
  const Output loss = -sg::reduce_mean(sg::reduce_logsumexp(log_weights - 0.5 * sg::square(z), {.axes = {1}}));
  Output total = loss;
  for (const sg::Gradient& gradient : sg::gradients(loss, p)) total = total + sg::reduce_sum(sg::square(gradient));
  return total;
}

}  // namespace

Model model_named(const std::string& workload) {
  static const std::map<std::string, Model> models = {
      {"tiny", tiny},      {"mlp", mlp},   {"wide", mlp}, {"bags", bags},
      {"lstm", lstm},      {"pinn", pinn}, {"cnn", cnn},  {"transformer", transformer},
      {"mixture", mixture}};
  if (!models.contains(workload)) throw std::invalid_argument("there is no model for the workload " + workload);
  return models.at(workload);
}

}  // namespace bench
