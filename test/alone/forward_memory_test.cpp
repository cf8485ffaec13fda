#include "support/numbers.hpp"
#include "support/resident_memory.hpp"

namespace symgrad::test {
namespace {

// The peak only rises, so these go from the least memory to the most.
TEST_CASE("jvp through a loop stores no steps, and a Jacobian holds only a chunk of its passes") {
  constexpr int states = 1000;
  constexpr int steps = 10'000;
  Graph graph;
  const Output x = graph.placeholder<double>("x", {states});
  const std::vector<Feed> at = {{x, Doubles(states, 0.5)}};
  const auto step = [&](const Outputs& carry, const Outputs& /*index*/) {
    return ScanResult{.carry = {carry[0] + 1e-3 * sin(carry[0] * x)}};
  };
  const Output y = scan(step, {x}, {range(0, graph.constant(steps))}).carry[0];
  Session session(graph);
  session.run(at, {y});
  const std::int64_t for_value = peak_resident_bytes();
  const Tensor tangent = session.run(at, {jvp(y, {x}, {ones_like(x)})})[0];
  CHECK(peak_resident_bytes() < 2 * for_value);
  const Doubles above = doubles(session.run({{x, Doubles(states, 0.5 + 1e-6)}}, {y})[0]);
  const Doubles below = doubles(session.run({{x, Doubles(states, 0.5 - 1e-6)}}, {y})[0]);
  check_close(tangent, Doubles(states, (above[0] - below[0]) / 2e-6), 1e-6);

  // Side by side, all passes would hold 400 x 400 x 400 numbers, or 512 MB.
  const Output part = x[Slice{0, 400}];
  const Output pairs = softmax(expand_dims(part, 1) * part);
  const Output slopes = jacobian(cumsum(pairs, 0)[-1], part, {.chunk_bytes = 8 << 20});
  CHECK(session.run(at, {slopes})[0].shape() == Shape{400, 400});
  CHECK(peak_resident_bytes() - for_value < 64 << 20);

  // All examples together would store 125 x 5,000 states of 8 numbers several times, at 40 MB each.
  const Output gains = x[Slice{0, 8}];
  const auto loss = [&](const Outputs& example) {
    const auto next = [&](const Outputs& c) { return Outputs{c[0] + 1, sin(c[1] * gains) + 0.1}; };
    return while_loop([](const Outputs& c) { return c[0] < 5000; }, next, {0, example[0]})[1];
  };
  const Output each = per_example_gradients(loss, {reshape(x, {125, 8})}, {gains}, {.chunk_bytes = 8 << 20})[0];
  CHECK(session.run(at, {each})[0].shape() == Shape{125, 8});
  CHECK(peak_resident_bytes() - for_value < 64 << 20);
}

}  // namespace
}  // namespace symgrad::test
