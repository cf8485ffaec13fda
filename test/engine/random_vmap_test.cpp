#include "random_graph.hpp"
#include "support/row_loop.hpp"
#include "support/seeds.hpp"

namespace symgrad::test {
namespace {

// A random graph and its gradients under two nested maps: the outer shifts its input, and the inner scales it.
std::vector<Tensor> random_graph_mapped_twice(unsigned seed, RowMapper map, std::string& recipe) {
  constexpr std::int64_t rows = 5;
  RandomGraph g(seed, DType::float64, seed % 3 == 0 ? rows : any, Constants::placeholders);
  const Output input = g.input(std::array{1, 3, 8}[g.below(3)]);
  const Variable shifts = g.weight({3, input.shape()[1]});
  const Variable scales = g.weight({9});
  std::vector<Generator> usable = generators();
  std::ranges::sort(usable, {}, &Generator::name);
  const auto outer = [&](const Outputs& shift) {
    const auto inner = [&](const Outputs& scale) {
      g.values = {input, input + shift[0], input * scale[0], input * scale[0] - shift[0]};
      for (int step = 0, steps = 3 + g.below(6); step < steps; ++step) {
        const Generator& generator = usable[step == 0 ? seed % usable.size() : g.below(std::ssize(usable))];
        recipe += generator.name + "; ";
        g.values.push_back(generator.make(g, g.pick()));
      }
      return Outputs{g.values.back(), reduce_mean(tanh(g.values[4])) + reduce_mean(sin(g.pick()))};
    };
    return map(inner, {scales});
  };
  Outputs results = map(outer, {shifts});
  const Outputs losses = {reduce_mean(square(results[0])), results[1]};
  for (const Gradient& gradient : gradients(losses, g.graph.trainable_variables())) results.push_back(gradient);
  Session session(g.graph, {.optimize = map == by_vmap});
  session.initialize_variables();
  return session.prepare(g.placeholders(), results).call(g.batch(rows));
}

TEST_CASE("random graphs give the same under vmap, nested twice, as row by row") {
  for (const unsigned seed : seeds(static_cast<unsigned>(generators().size()))) {
    std::string recipe;
    const std::vector<Tensor> expected = random_graph_mapped_twice(seed, by_loop, recipe);
    INFO("seed " << seed << ": " << recipe);
    CHECK_NOTHROW(check_same(random_graph_mapped_twice(seed, by_vmap, recipe), expected));
  }
}

}  // namespace
}  // namespace symgrad::test
