#include "support/numbers.hpp"
#include "support/resident_memory.hpp"

namespace symgrad::test {
namespace {

// Each loop takes one step, which doubles the result of the loop inside it.
Output nested_loops(const Output& x, int depth) {
  if (depth == 0) return sin(x);
  const auto body = [&](const Outputs& c) { return Outputs{c[0] + 1, 2 * nested_loops(c[1], depth - 1)}; };
  return while_loop([](const Outputs& c) { return c[0] < 1; }, body, {0, x})[1];
}

TEST_CASE("the gradient of nested loops does not take memory that is exponential in their depth") {
  constexpr int depth = 20;
  Graph graph;
  const Output x = graph.placeholder<double>("x", {});
  const Output slope = gradients(nested_loops(x, depth), {x})[0];
  check_close(Session(graph).run({{x, 0.5}}, {slope})[0], {std::ldexp(std::cos(0.5), depth)});
  CHECK(peak_resident_bytes() < 200'000'000);
}

}  // namespace
}  // namespace symgrad::test
