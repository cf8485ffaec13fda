// Hamiltonian Monte Carlo for a hierarchical model. The whole sampler, with all its chains, is one graph.
//
//   ./run example hmc
//
// Eight schools each measured the effect of coaching on test scores (Rubin, 1981), with large errors. The model lets
// them borrow from each other:
//
//   mean ~ Normal(0, 5)                 effect[j] ~ Normal(mean, spread)
//   spread ~ HalfCauchy(5)              measured[j] ~ Normal(effect[j], error[j])
#include <symgrad/symgrad.hpp>
#include <vector>

namespace sg = symgrad;

namespace {

const std::vector<double> measured = {28, 8, -3, 7, -1, 1, 18, 12};
const std::vector<double> errors = {15, 10, 16, 11, 9, 11, 10, 18};

constexpr int chains = 64;
constexpr int coordinates = 10;
constexpr int warm_up_transitions = 300;
constexpr int draws_per_chain = 2000;
constexpr int leapfrog_steps = 12;

// 1. The model. The sampler moves through coordinates that have no bounds and about equal scales: the mean in units of
// its prior's deviation, the logarithm of the spread, and each effect's distance from the mean in spreads. The effects
// themselves would crowd into a narrow funnel wherever the spread is small. Coordinates are on the last axis.
struct Parameters {
  sg::Output mean, spread, effects;
};

Parameters parameters_at(const sg::Output& position) {
  const sg::Outputs parts = sg::split_sizes(position, {1, 1, -1}, -1);
  const sg::Output mean = 5 * parts[0];
  const sg::Output spread = sg::exp(parts[1]);
  return {mean, spread, mean + spread * parts[2]};
}

sg::Output sum_of_rows(const sg::Output& x) { return sg::reduce_sum(x, {.axes = {-1}}); }

// Minus the logarithm of the posterior density, up to a constant, for each chain.
sg::Output potential(const sg::Output& position) {
  const sg::Outputs parts = sg::split_sizes(position, {1, 1, -1}, -1);
  const Parameters model = parameters_at(position);
  const sg::Output misfit = sg::square((measured - model.effects) / errors) / 2;
  // The last term is the log-Jacobian of spread = exp(coordinate).
  const sg::Output priors = sg::square(parts[0]) / 2 + sg::log1p(sg::square(model.spread / 5)) - parts[1];
  return sum_of_rows(misfit + sg::square(parts[2]) / 2) + sum_of_rows(priors);
}

// 2. The dynamics. `gradients` sums over the chains, but those are independent, so each row gets its own force.
sg::Output force(const sg::Output& position) { return -sg::gradients(potential(position), {position})[0]; }

struct Particle {
  sg::Output position, momentum;

  sg::Output energy() const { return potential(position) + sum_of_rows(sg::square(momentum)) / 2; }
};

// The leapfrog integrator is reversible and preserves volume, and its energy error stays bounded on long paths.
Particle leapfrog(const Particle& start, const sg::Output& step_size) {
  const auto step = [&](const sg::Outputs& carry, const sg::Output& /*number*/) {
    const sg::Output halfway = carry[0] + step_size / 2 * carry[1];
    const sg::Output momentum = carry[1] + step_size * force(halfway);
    return sg::ScanResult{.carry = {halfway + step_size / 2 * momentum, momentum}};
  };
  const sg::Outputs end = sg::scan_steps(step, {start.position, start.momentum}, leapfrog_steps).carry;
  return {end[0], end[1]};
}

// 3. One transition: draw a momentum for each chain, integrate, and accept the end by the Metropolis test on the change
// in energy. Random ops give new values in every step of a loop.
struct Transition {
  sg::Output position;
  sg::Output acceptance;  // The share of the chains that moved.
};

Transition transition(const sg::Output& position, const sg::Output& step_size) {
  const sg::Graph graph = position.graph();
  const auto uniform = [&] { return sg::random_uniform(graph, {chains}, sg::DType::float64); };
  const Particle start = {position, sg::random_normal(graph, {chains, coordinates}, sg::DType::float64)};
  // Paths of one fixed length could keep coming back to their start.
  const Particle end = leapfrog(start, step_size * sg::expand_dims(0.5 + uniform(), 1));
  // A path that diverges has an energy of inf or NaN, and fails this test.
  const sg::Output accepted = sg::log(uniform()) < start.energy() - end.energy();
  return {sg::where(sg::expand_dims(accepted, 1), end.position, position), sg::reduce_mean(sg::cast<double>(accepted))};
}

// 4. The sampler. During warm-up, the step size adapts until nine in ten paths are accepted. Then it is fixed, as it
// must be for the draws to follow the posterior.
struct Samples {
  sg::Output positions;  // [draws_per_chain, chains, coordinates]
  sg::Output step_size, acceptance;
};

Samples sample(const sg::Output& start) {
  const auto tune = [](const sg::Outputs& carry, const sg::Output& /*number*/) {
    const Transition next = transition(carry[0], carry[1]);
    return sg::ScanResult{.carry = {next.position, carry[1] * sg::exp(0.3 * (next.acceptance - 0.9))}};
  };
  const sg::Outputs warm = sg::scan_steps(tune, {start, 0.1}, warm_up_transitions).carry;

  const auto draw = [&](const sg::Outputs& carry, const sg::Output& /*number*/) {
    const Transition next = transition(carry[0], warm[1]);
    return sg::ScanResult{.carry = {next.position}, .ys = {next.position, next.acceptance}};
  };
  const sg::Outputs stacked = sg::scan_steps(draw, {warm[0]}, draws_per_chain).ys;
  return {stacked[0], warm[1], sg::reduce_mean(stacked[1])};
}

// 5. The summary of draws [draws_per_chain, chains, quantities], with a row for each quantity: its mean, its standard
// deviation, and Gelman and Rubin's R-hat, which is near 1 if the chains differ no more than chance would have it.
sg::Output summarize(const sg::Output& draws) {
  const auto [chain_means, chain_variances] = sg::moments(draws, {.axes = {0}});
  const auto [mean, between] = sg::moments(chain_means, {.axes = {0}});
  const sg::Output within = sg::reduce_mean(chain_variances, {.axes = {0}});
  return sg::stack({mean, sg::sqrt(within + between), sg::sqrt(1 + between / within)}, 1);
}

}  // namespace

int main() {
  sg::Graph graph({.seed = 1});
  const Samples samples = sample(sg::random_normal(graph, {chains, coordinates}, sg::DType::float64));
  const Parameters drawn = parameters_at(samples.positions);
  const sg::Output summary = summarize(sg::concat({drawn.mean, drawn.spread, drawn.effects}, -1));

  const std::vector<sg::Tensor> results = sg::Session(graph).run({}, {summary, samples.step_size, samples.acceptance});
  fmt::print("{} chains of {} draws, step size {:.2f}, accepted {:.2f}\n", chains, draws_per_chain, results[1],
             results[2]);
  fmt::print("{:<10}{:>8}{:>11}{:>8}\n", "", "mean", "deviation", "R-hat");
  for (int row = 0; row < coordinates; ++row) {
    const std::string name = row == 0 ? "mean" : row == 1 ? "spread" : fmt::format("school {}", row - 1);
    const auto cell = [&](int column) { return results[0].at<double>({row, column}); };
    fmt::print("{:<10}{:>8.2f}{:>11.2f}{:>8.3f}\n", name, cell(0), cell(1), cell(2));
  }
}
