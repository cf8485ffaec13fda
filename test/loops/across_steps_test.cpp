// In a loop over scalars, costly maps that no carry depends on are hoisted, and vectorised across the steps.
#include "agreement.hpp"
#include "support/seeds.hpp"

namespace symgrad::test {
namespace {

ScanResult likelihood_step(const Output& p, const Outputs& carry, const Output& y) {
  const Output& variance = carry[0];
  return {{0.1 + p * y * y + 0.8 * variance, carry[1] - log(variance) - y * y / variance + 2}, {sqrt(variance)}};
}

TEST_CASE("a likelihood's logarithms and their sum leave the loop") {
  Graph graph;
  const Output p = graph.placeholder<double>("p", {});
  const Output ys = graph.placeholder<double>("ys", {any});
  const ScanResult result =
      scan([&](const Outputs& carry, const Outputs& y) { return likelihood_step(p, carry, y[0]); }, {p + 1, p}, {ys});
  for (const int steps : {0, 1, 100}) {
    Doubles values;
    Doubles deviations;
    double variance = 1.25;
    double total = 0.25;
    for (int i = 0; i < steps; ++i) {
      const double y = values.emplace_back(std::sin(i));
      deviations.push_back(std::sqrt(variance));
      total += 2 - std::log(variance) - y * y / variance;
      variance = 0.1 + 0.25 * y * y + 0.8 * variance;
    }
    const std::vector<Feed> feeds = {{p, 0.25}, {ys, values}};
    const std::vector<Tensor> got = Session(graph).run(feeds, {result.carry[0], result.carry[1], result.ys[0]});
    check_close(got[0], {variance});
    check_close(got[1], {total});
    check_close(got[2], deviations);
    if (steps > 1)
      CHECK_THAT(plan_of(feeds, {result.carry[1]}), Catch::Matchers::Matches(R"([^]*Fused\([^)]*Log[^)]*Sum\)[^]*)"));
  }
}

TEST_CASE("a loop that neither slices nor stacks keeps its maps, and so its constant memory") {
  Graph graph;
  const Output start = graph.placeholder<double>("start", {});
  const auto step = [](const Outputs& carry, const Outputs& /*index*/) {
    return ScanResult{{carry[0] + 1, carry[1] + log(carry[0])}, {}};
  };
  const Output total = scan(step, {start, 0.0}, {range(0, graph.constant(100'000))}).carry[1];
  const Profiler profiler;
  check_close(Session(graph).run({{start, 1}}, {total})[0], {std::lgamma(100'001.0)}, 1e-10);
  CHECK_THAT(profiler.plan(), !ContainsSubstring("Sum"));
}

TEST_CASE("maps that have left a loop keep its errors and their lines") {
  Graph graph;
  const Output xs = graph.placeholder<double>("xs", {any});
  const Output ys = graph.placeholder<double>("ys", {any});
  std::string line;
  const auto step = [&](const Outputs& carry, const Outputs& x) {
    const auto [term, where] = std::pair(log(x[0] * x[1]), this_line());
    line = where;
    return ScanResult{{carry[0] + term}, {}};
  };
  const Output total = scan(step, {0.0}, {xs, ys}).carry[0];
  Doubles values(50, 2);
  check_close(Session(graph).run({{xs, values}, {ys, values}}, {total})[0], {50 * std::log(4)});
  CHECK_ERROR(Session(graph).run({{xs, values}, {ys, Doubles{2}}}, {total}), InvalidArgument, "numbers of steps");
  const Doubles positive = values;
  values[7] = -1;
  CHECK_ERROR(Session(graph, {.check_numerics = true}).run({{xs, values}, {ys, positive}}, {total}), NonFinite, line);
}

// Each carry is a recurrence, a plain sum, or a sum that something else reads.
ScanResult random_step(std::mt19937& random, const Outputs& carry, Outputs values) {
  const auto pick = [&] { return values[random() % values.size()]; };
  for (const Output& each : carry) {
    if (random() % 2 == 0) values.push_back(tanh(each));
    if (random() % 4 == 0) values.push_back(each * 0.01);
  }
  for (unsigned i = random() % 8; i > 0; --i) {
    const Output a = pick();
    const Output b = pick();
    const Outputs choices = {a * b * 0.5,
                             (a - b) * 0.5,
                             sin(a),
                             log(1 + a * a),
                             a / (2 + b * b),
                             where(a > 0.3, a, b),
                             gather(stack({a, b}), cast<int>(a > 0.3))};
    values.push_back(choices[random() % choices.size()]);
  }
  ScanResult result;
  for (Output next : carry) {
    for (unsigned i = random() % 4; i > 0; --i) {
      const Output term = pick();
      next = Outputs{next + term, term + next, next - term, term - next, 0.5 * next + term}[random() % 5];
    }
    if (random() % 8 == 0) result.ys.push_back(next);
    result.carry.push_back(next);
  }
  for (unsigned i = random() % 3; i > 0; --i) result.ys.push_back(pick());
  return result;
}

TEST_CASE("random loops over scalars agree with the plain engine, to second order") {
  const unsigned seed = GENERATE(from_range(seeds(60)));
  INFO("seed " << seed);
  std::mt19937 random(seed);
  Graph graph;
  const Output p = graph.placeholder<double>("p", {});
  const Output xs = graph.placeholder<double>("xs", {seed % 2 == 0 ? any : 40});
  const auto step = [&](const Outputs& carry, const Outputs& x) { return random_step(random, carry, {x[0], x[1], p}); };
  const ScanResult result = scan(step, {p, 2 * p, 0.5}, {xs, xs * p});
  Outputs fetches = result.carry;
  Output total = sin(fetches[0] / 40) + fetches[1] / 40;
  for (const Output& y : result.ys) total = total + reduce_sum(fetches.emplace_back(y) * xs) / 40;
  const Output slope = gradients(total, {p})[0];
  fetches.insert(fetches.end(), {gradients(total, {xs})[0], slope, gradients(slope, {p})[0]});
  std::vector<std::vector<Argument>> batches;
  for (const int steps : {40, 0, 1, 77}) {
    if (seed % 2 == 0 || steps == 40) batches.push_back({0.4, random_tensor(random, DType::float64, {steps})});
  }
  check_all_ways({p, xs}, fetches, batches);
}

}  // namespace
}  // namespace symgrad::test
