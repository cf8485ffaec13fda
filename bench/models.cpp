#include "models.hpp"

#include <map>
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

}  // namespace

Model model_named(const std::string& workload) {
  static const std::map<std::string, Model> models = {{"tiny", tiny}, {"mlp", mlp},   {"wide", mlp},
                                                      {"bags", bags}, {"lstm", lstm}, {"pinn", pinn}};
  if (!models.contains(workload)) throw std::invalid_argument("there is no model for the workload " + workload);
  return models.at(workload);
}

}  // namespace bench
