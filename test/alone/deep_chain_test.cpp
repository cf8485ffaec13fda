#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("a chain of a million nodes is built, differentiated, run and destroyed") {
  constexpr int links = 500'000;
  Graph graph;
  const Output x = graph.placeholder<double>("x", {});
  const Output one = graph.constant(Tensor::scalar(1.0));
  const Output factor = graph.constant(Tensor::scalar(1 + 1e-6));
  Output y = x;
  double expected = 2;
  for (int i = 0; i < links; ++i) {
    y = y * factor + one;
    expected = expected * (1 + 1e-6) + 1;
  }
  const std::vector<Tensor> results = Session(graph).run({{x, 2}}, {y, gradients(y, {x})[0]});
  check_close(results[0], {expected}, 1e-9);
  check_close(results[1], {std::pow(1 + 1e-6, links)}, 1e-9);
}

}  // namespace
}  // namespace symgrad::test
