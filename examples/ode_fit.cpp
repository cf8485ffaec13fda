// Recovers the rates of a predator-prey model from noisy counts, by differentiating through solve_ode.
//
//   ./run example ode_fit
#include <fmt/ranges.h>

#include <cmath>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

// Lotka and Volterra: prey' = a prey - b prey predators, and predators' = d prey predators - c predators.
sg::Output counts_over_time(const sg::Output& rates, const sg::Output& start, const sg::Output& times) {
  const sg::Outputs k = sg::unstack(rates);
  const auto slope = [&](const sg::Output& /*t*/, const sg::Output& counts) {
    const sg::Output prey = counts[0];
    const sg::Output predators = counts[1];
    return sg::stack({prey * (k[0] - k[1] * predators), predators * (k[3] * prey - k[2])});
  };
  // The result has a row for each time, and derivatives for the rates that the slope captures.
  return sg::solve_ode(slope, start, times);
}

}  // namespace

int main() {
  sg::Graph graph({.seed = 1});
  const sg::Output start = graph.constant(sg::Tensor::from<double>({1, 1}, {2}));
  const sg::Output times = 0.25 * sg::range(graph.constant(sg::Tensor::scalar(0.0)), 21);

  // Logarithms keep the rates positive, and suit noise that is proportional to the count.
  const sg::Variable log_rates = graph.variable("log_rates", sg::Tensor::from<double>({0, 0, 0.5, 0}, {4}));
  const sg::Output rates = sg::exp(log_rates);
  const sg::Output log_counts = sg::log(counts_over_time(rates, start, times)[sg::Slice{1}]);
  const sg::Output noise = 0.01 * sg::random_normal(graph, {20, 2}, sg::DType::float64);
  const sg::Output observed = graph.placeholder<double>("observed", {20, 2});
  const sg::Output loss = sg::mean_squared_error(log_counts, observed);
  const sg::LBFGS lbfgs(loss, {.gradient_tolerance = 1e-5});

  sg::Session session(graph);
  session.initialize_variables();
  const sg::Tensor truth = sg::Tensor::from<double>({1.5, 1, 3, 1}, {4});
  const sg::Tensor data = session.run({{rates, truth}}, {log_counts + noise})[0];

  const sg::LBFGSResult result = lbfgs.minimize(session, {{observed, data}});
  fmt::print("L-BFGS stopped after {} steps, since {}\n", result.iterations, sg::to_string(result.stop));
  fmt::print("error of the fit: {:.2f}%, for noise of 1%\n", 100 * std::sqrt(result.loss));
  const sg::Tensor fitted = session.run({}, {rates})[0];
  fmt::print("true rates:   {:.2f}\n", fmt::join(truth.values<double>(), " "));
  fmt::print("fitted rates: {:.2f}\n", fmt::join(fitted.values<double>(), " "));
}
