// SYMGRAD_TEST_SEEDS=FIRST,END runs other seeds than the usual ones.
#include "random_graph.hpp"

#include <memory>
#include <regex>

#include "support/cores.hpp"
#include "support/emitter.hpp"
#include "support/seeds.hpp"

namespace symgrad::test {
namespace {

// Adam's large epsilon keeps it from magnifying the rounding errors of a gradient that should be 0.
std::unique_ptr<Optimizer> some_optimizer(RandomGraph& g) {
  const bool lazy = g.below(2) == 0;
  switch (g.below(4)) {
    case 0:
      return std::make_unique<GradientDescent>(GradientDescentOptions{.learning_rate = 0.02});
    case 1:
      return std::make_unique<Momentum>(MomentumOptions{.learning_rate = 0.02, .lazy = lazy});
    case 2:
      return std::make_unique<Adagrad>(AdagradOptions{.learning_rate = 0.02});
    default:
      return std::make_unique<Adam>(AdamOptions{.learning_rate = 0.01, .epsilon = 0.01, .lazy = lazy});
  }
}

struct Problem {
  Graph graph;
  Outputs feeds, fetches;
  std::vector<Operation> targets;
  std::vector<std::vector<Argument>> batches;
  std::string recipe;
};

// If `chosen` is not empty, that generator makes op number `place`. The loss always depends on op 0.
Problem make_problem(unsigned seed, Constants constants = Constants::keep_shapes, std::string_view chosen = {},
                     int place = 1) {
  // The larger sizes are cut into tiles and shared between threads. With 8 and 17, the batch equals a width.
  constexpr std::array<std::int64_t, 5> sizes = {1031, 257, 512, 17, 8};
  const std::int64_t rows = sizes[seed % sizes.size()];
  const bool is_fixed = seed % 3 == 0;
  RandomGraph g(seed, seed % 2 == 0 ? DType::float64 : DType::float32, is_fixed ? rows : any, constants);
  const Output input = g.input(g.width());
  g.values.push_back(input + g.weight({input.shape()[1]}));

  // Sorted, since the order of the files that add them is the linker's.
  std::vector<Generator> usable = generators();
  std::erase_if(usable, [&](const Generator& entry) { return !entry.is_smooth && g.dtype == DType::float32; });
  std::ranges::sort(usable, {}, &Generator::name);
  Problem problem = {g.graph};
  for (int step = 0, steps = 4 + g.below(10); step < steps; ++step) {
    const Generator& drawn = usable[step == 0 ? seed / 2 % usable.size() : g.below(std::ssize(usable))];
    const Generator& generator =
        step == place && !chosen.empty() ? *std::ranges::find(usable, chosen, &Generator::name) : drawn;
    problem.recipe += generator.name + "; ";
    g.values.push_back(generator.make(g, g.pick()));
  }

  const Output loss = reduce_mean(square(g.values.back())) + reduce_mean(tanh(g.pick())) + reduce_mean(g.values[0]) +
                      reduce_mean(sigmoid(g.values[1]));
  problem.fetches = {loss, g.pick()};
  const std::unique_ptr<Optimizer> optimizer = some_optimizer(g);
  const std::vector<GradientAndVariable> pairs = optimizer->compute_gradients(loss);
  problem.targets.push_back(optimizer->apply_gradients(pairs));
  const GradientAndVariable& pair = pairs[g.below(std::ssize(pairs))];
  const std::array<Output, 4> extras = {pair.gradient, pair.variable, value_after(pair.variable, problem.targets[0]),
                                        gradients(loss, {input})[0]};
  for (const Output& extra : extras) {
    if (g.below(3) == 0) problem.fetches.push_back(extra);
  }
  problem.feeds = g.placeholders();
  for (const std::int64_t size : {rows, std::int64_t{1}, rows / 2 + 3, rows}) {
    problem.batches.push_back(g.batch(is_fixed ? rows : size));
  }
  // More patterns of equal extents than the Session keeps separate plans for.
  for (int i = 0; g.has_ragged_inputs && !is_fixed && i < 10; ++i) problem.batches.push_back(g.batch(1 + g.below(6)));
  return problem;
}

// The fetches of every step, and then all variables.
std::vector<Tensor> train(const Problem& problem, const SessionOptions& options) {
  Session session(problem.graph, options);
  session.initialize_variables();
  Callable step = session.prepare(problem.feeds, problem.fetches, problem.targets);
  std::vector<Tensor> results;
  for (const std::vector<Argument>& batch : problem.batches) {
    for (const Tensor& result : step.call(batch)) results.push_back(detail::deep_copy(result));
  }
  for (const Variable& variable : problem.graph.variables()) results.push_back(session.read(variable));
  return results;
}

void check_agreement(const std::vector<Tensor>& results, const std::vector<Tensor>& reference) {
  for (std::size_t i = 0; i < reference.size(); ++i) {
    INFO("result " << i);
    REQUIRE(results[i].shape() == reference[i].shape());
    const Doubles expected = doubles(reference[i]);
    double largest = 1e-3;
    for (const double value : expected) largest = std::max(largest, std::abs(value));
    REQUIRE(std::isfinite(largest));
    check_close(results[i], expected, 0, largest * (reference[i].dtype() == DType::float64 ? 1e-11 : 2e-4));
  }
}

void check_seed(unsigned seed) {
  const Problem problem = make_problem(seed);
  INFO(problem.recipe << problem.fetches.size() << " fetches a step");
  const std::vector<Tensor> alone = train(problem, {.threads = 1});
  check_agreement(alone, train(problem, {.threads = 3, .optimize = false}));
  for (const int threads : {2, 3, 64}) {
    const AssumedCores cores(threads);
    INFO(threads << " threads");
    CHECK(std::ranges::equal(train(problem, {.threads = threads}), alone, detail::same_bits));
  }
  const WithoutEmitter interpreted;
  CHECK(std::ranges::equal(train(problem, {.threads = 2}), alone, detail::same_bits));
}

TEST_CASE("random graphs agree with passes on and off, and give the same bits interpreted and on more cores") {
  // Each generator comes first in one graph of each dtype.
  for (const unsigned seed : seeds(2 * generators().size())) {
    DYNAMIC_SECTION("seed " << seed) { check_seed(seed); }
  }
}

TEST_CASE("the random graphs reach the passes and rules that their generators are for") {
  for (const Generator& generator : generators()) {
    if (generator.reaches.empty()) continue;
    const Problem problem = make_problem(2, Constants::keep_shapes, generator.name, 0);
    const Profiler profiler;
    const std::vector<Tensor> results = train(problem, {.threads = 2});
    const std::string plan = profiler.plan();
    INFO(problem.recipe);
    CHECK(std::regex_search(plan, std::regex(generator.reaches)));
    check_agreement(results, train(problem, {.threads = 1, .optimize = false}));
  }
}

TEST_CASE("a fed constant acts as a placeholder would, or is refused") {
  const std::string name = GENERATE("fed offset", "fed extent", "fed bound");
  int refusals = 0;
  for (unsigned seed = 3; seed < 40; seed += seed % 5 == 3 ? 1 : 4) {
    const Problem problem = make_problem(seed, Constants::change_shapes, name);
    INFO(problem.recipe << "seed " << seed);
    const std::vector<Tensor> twin = train(make_problem(seed, Constants::placeholders, name), {.threads = 1});
    try {
      check_agreement(train(problem, {.threads = 1}), twin);
    } catch (const InvalidArgument& error) {
      CHECK_THAT(error.what(), ContainsSubstring("cannot be fed another value"));
      CHECK_THAT(problem.recipe, ContainsSubstring("fed extent") || ContainsSubstring("fed bound"));
      ++refusals;
    }
  }
  CHECK((refusals > 0 || name == "fed offset"));
}

}  // namespace
}  // namespace symgrad::test
