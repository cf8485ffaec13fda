// The peak only grows, so each case is measured against what the ones before it reached.
#include "support/numbers.hpp"
#include "support/resident_memory.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("the gradient of a scan stacks no large value that its steps share or can do without") {
  constexpr std::int64_t width = 700;
  const bool is_product = GENERATE(true, false);
  Graph graph;
  const Variable matrix = graph.variable<float>("matrix", {width, width}, init::normal(0.01));
  const Variable shift = graph.variable<float>("shift", is_product ? Shape{width, 1} : Shape{width}, init::normal(1));
  const auto step = [&](const Outputs& h, const Outputs& /*x*/) {
    const Output mixed = is_product ? matmul(matrix, h[0] + shift) : reduce_sum(matrix * (h[0] + shift), {.axes = {1}});
    return ScanResult{{tanh(mixed)}, {}};
  };
  const Output last = scan(step, {zeros_like(shift)}, {Tensor::from(std::vector<int>(100))}).carry[0];
  const Output slope = gradients(reduce_sum(last), {shift})[0];
  Session session(graph, {.threads = 1});
  session.initialize_variables();
  const std::int64_t before = peak_resident_bytes();
  CHECK(session.run({}, {slope})[0].size() == width);
  CHECK(peak_resident_bytes() - before < 30'000'000);  // The matrix of each step would be 196 MB.
}

TEST_CASE("a Session keeps little working memory for the runs that it is not making") {
  Graph graph;
  const Variable x = graph.variable<float>("x", {1 << 20}, init::constant(1));
  Session session(graph, {.threads = 1});
  session.initialize_variables();
  Outputs fetches;
  for (int i = 0; i < 100; ++i) fetches.push_back(gather(cumsum(cumsum(x * i, 0), 0), 1));
  const std::int64_t before = peak_resident_bytes();
  for (int i = 0; i < 150; ++i) REQUIRE(session.run({}, {fetches[i % 100]})[0].item<float>() == 3 * (i % 100));
  CHECK(peak_resident_bytes() - before < 200'000'000);  // Keeping all would take over 800 MB.
}

}  // namespace
}  // namespace symgrad::test
