#include "random_graph.hpp"
#include "support/seeds.hpp"
#include "support/sparse_comparison.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("the sparse derivatives of random graphs are the dense ones") {
  constexpr std::int64_t rows = 4;
  std::vector<Generator> usable = generators();
  std::ranges::sort(usable, {}, &Generator::name);
  for (const unsigned seed : seeds(static_cast<unsigned>(usable.size()))) {
    RandomGraph g(seed, DType::float64, seed % 3 == 0 ? any : rows, Constants::placeholders);
    const std::int64_t width = std::array{1, 3, 8}[g.below(3)];
    const Output input = g.input(width);
    const Variable x = g.weight({seed % 3 == 0 ? 1 : rows, width});
    g.values = {input + x};
    std::string recipe;
    for (int step = 0, steps = 1 + g.below(4); step < steps; ++step) {
      const Generator& generator = usable[step == 0 ? seed % usable.size() : g.below(std::ssize(usable))];
      recipe += generator.name + "; ";
      g.values.push_back(generator.make(g, g.pick()));
    }
    INFO("seed " << seed << ": " << recipe);
    const Output y = reshape(g.values.back(), {rows, g.values.back().shape()[1]});
    const SparseMatrix first = sparse_jacobian(y, x);
    const SparseMatrix second = sparse_hessian(sin(y), x);
    Session session(g.graph);
    session.initialize_variables();
    const Outputs fetches = {first.values, jacobian(y, x), second.values, hessian(sin(y), x)};
    const std::vector<Tensor> results = session.prepare(g.placeholders(), fetches).call(g.batch(rows));
    check_close(filled_in(first, results[0]), doubles(results[1]), 1e-8, 1e-10);
    check_close(filled_in(second, results[2]), doubles(results[3]), 1e-8, 1e-10);
  }
}

}  // namespace
}  // namespace symgrad::test
