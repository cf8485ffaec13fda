// Recovers the rates of a predator-prey model from noisy counts, by differentiating an adaptive solver.
//
//   ./run example ode_fit
#include <fmt/ranges.h>

#include <cmath>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

using Field = std::function<sg::Output(const sg::Output& state)>;

// Lotka and Volterra: prey' = a prey - b prey predators, and predators' = d prey predators - c predators.
Field predators_and_prey(const sg::Output& rates) {
  return [k = sg::unstack(rates)](const sg::Output& state) {
    const sg::Outputs counts = sg::unstack(state);
    return state * sg::stack({k[0] - k[1] * counts[1], k[3] * counts[0] - k[2]});
  };
}

struct Trial {
  sg::Output state, error;
};

// Bogacki and Shampine's step of third order. Its distance from one of second order estimates the error.
Trial try_step(const Field& f, const sg::Output& y, const sg::Output& h) {
  const sg::Output k1 = f(y);
  const sg::Output k2 = f(y + h / 2 * k1);
  const sg::Output k3 = f(y + 3 * h / 4 * k2);
  const sg::Output next = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9;
  const sg::Output rough = y + h * (7 * k1 + 6 * k2 + 8 * k3 + 3 * f(next)) / 24;
  return {next, sg::reduce_max(sg::abs(next - rough) / (1 + sg::abs(y)))};
}

// The state at the end of each of `intervals`. The data decides how many steps each takes, and which are rejected.
sg::Output integrate(const Field& f, const sg::Output& start, const sg::Output& intervals) {
  constexpr double tolerance = 1e-7;
  const auto is_unfinished = [](const sg::Outputs& c) { return c[2] > 0; };
  const auto step = [&](const sg::Outputs& c) {
    const sg::Output& state = c[0];
    const sg::Output& time_left = c[2];
    const sg::Output h = sg::minimum(c[1], time_left);
    const Trial trial = try_step(f, state, h);
    // The choice of steps is no part of the model.
    const sg::Output growth = 0.9 * sg::pow(tolerance / sg::stop_gradient(trial.error), 1.0 / 3);
    const sg::Output next_h = h * sg::clip_by_value(growth, 0.2, 5);
    return sg::cond(
        trial.error <= tolerance, [&] { return sg::Outputs{trial.state, next_h, time_left - h}; },
        [&] { return sg::Outputs{state, next_h, time_left}; });
  };
  const auto cross = [&](const sg::Outputs& c, const sg::Outputs& interval) {
    const sg::Outputs end = sg::while_loop(is_unfinished, step, {c[0], c[1], interval[0]}, {.max_iterations = 100'000});
    return sg::ScanResult{{end[0], end[1]}, {end[0]}};
  };
  return sg::scan(cross, {start, 0.1}, {intervals}).ys[0];
}

}  // namespace

int main() {
  sg::Graph graph({.seed = 1});
  const sg::Output start = graph.constant(sg::Tensor::from<double>({1, 1}, {2}));
  const sg::Output intervals = graph.constant(sg::Tensor::from(std::vector(20, 0.25), {20}));

  // Logarithms keep the rates positive, and suit noise that is a share of the count.
  const sg::Variable log_rates = graph.variable("log_rates", sg::Tensor::from<double>({0, 0, 0.5, 0}, {4}));
  const sg::Output rates = sg::exp(log_rates);
  const sg::Output log_counts = sg::log(integrate(predators_and_prey(rates), start, intervals));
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
