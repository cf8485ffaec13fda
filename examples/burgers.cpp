// A physics-informed network for Burgers' equation, u_t + u u_x = ν u_xx, with u(x, 0) = -sin(πx) and u(±1, t) = 0.
// The loss holds second derivatives of the network, so training takes third ones. It sees no solution.
//
//   ./run example burgers
#include <cmath>
#include <numbers>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

constexpr double pi = std::numbers::pi;
constexpr double viscosity = 0.01 / pi;

// Both are columns. The form of the result meets the initial and the boundary conditions for any weights.
sg::Output solution(const sg::Output& x, const sg::Output& t) {
  constexpr int width = 24;
  constexpr int hidden_layers = 4;
  sg::Graph graph = x.graph();
  sg::Output h = sg::concat({x, 2 * t - 1}, 1);
  for (int layer = 0; layer <= hidden_layers; ++layer) {
    const int units = layer < hidden_layers ? width : 1;
    const auto scope = graph.scope(fmt::format("layer{}", layer));
    const sg::Variable w = graph.variable<float>("w", {h.shape()[1], units}, sg::init::glorot_uniform());
    h = sg::matmul(h, w) + graph.variable<float>("b", {units}, sg::init::zeros());
    if (layer < hidden_layers) h = sg::tanh(h);
  }
  return t * (1 - sg::square(x)) * h - sg::sin(pi * x);
}

// Cole and Hopf's formula, a quotient of two integrals against a Gaussian, by the trapezoidal rule.
double exact_solution(double x, double t) {
  double numerator = 0;
  double denominator = 0;
  for (int i = -300; i <= 300; ++i) {
    const double z = 0.04 * i;
    const double angle = pi * (x - std::sqrt(4 * viscosity * t) * z);
    const double weight = std::exp(-std::cos(angle) / (2 * pi * viscosity) - z * z);
    numerator -= std::sin(angle) * weight;
    denominator += weight;
  }
  return numerator / denominator;
}

double relative_error(sg::Callable predict) {
  std::vector<float> xs;
  std::vector<float> ts;
  for (int row = 0; row <= 20; ++row) {
    for (int column = -100; column <= 100; ++column) {
      xs.push_back(0.01F * static_cast<float>(column));
      ts.push_back(0.05F * static_cast<float>(row));
    }
  }
  const sg::Values<float> predicted = predict(xs, ts)[0].values<float>();
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const double exact = exact_solution(xs[i], ts[i]);
    error += std::pow(predicted[i] - exact, 2);
    size += exact * exact;
  }
  return std::sqrt(error / size);
}

}  // namespace

int main() {
  sg::Graph graph({.seed = 1});
  const sg::Output x = graph.placeholder<float>("x", {sg::any, 1});
  const sg::Output t = graph.placeholder<float>("t", {sg::any, 1});
  const sg::Output u = solution(x, t);

  // Each row of u depends on its own point alone, so the gradient of the sum holds each row's derivative.
  const std::vector<sg::Gradient> slopes = sg::gradients(u, {x, t});
  const sg::Output u_xx = sg::gradients(slopes[0], {x})[0];
  const sg::Output loss = sg::reduce_mean(sg::square(slopes[1] + u * slopes[0] - viscosity * u_xx));
  sg::Adam adam({.learning_rate = 3e-3});
  const sg::Operation train = adam.minimize(loss);
  const sg::LBFGS lbfgs(loss, {.history = 50, .max_iterations = 500});

  // The cube puts more of the points near x = 0, where a shock forms.
  constexpr int points = 2000;
  const sg::Output spread = 2 * sg::random_uniform(graph, {points, 1}) - 1;
  const sg::Outputs sample = {0.2 * spread + 0.8 * sg::pow(spread, 3), sg::random_uniform(graph, {points, 1})};
  sg::Session session(graph);
  session.initialize_variables();
  const std::vector<sg::Tensor> drawn = session.run({}, sample);
  const std::vector<sg::Feed> feeds = {{x, drawn[0]}, {t, drawn[1]}};

  // Adam gets near a good minimum, and L-BFGS converges to it.
  for (int step = 0; step < 1000; ++step) session.run(feeds, {}, {train});
  fmt::print("after Adam: loss {:.2e}\n", session.run(feeds, {loss})[0].item<float>());
  for (int round = 0; round < 3; ++round) {
    const sg::LBFGSResult result = lbfgs.minimize(session, feeds);
    fmt::print("after {} more steps of L-BFGS: loss {:.2e}\n", result.iterations, result.loss);
  }
  fmt::print("relative error against the exact solution: {:.4f}\n", relative_error(session.prepare({x, t}, {u})));
}
