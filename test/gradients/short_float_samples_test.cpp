#include <cmath>

#include "samples.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

// The value and the gradients at a point that float16 holds exactly.
std::vector<Tensor> results_in(DType dtype, const GradientSample& sample) {
  Graph graph;
  Outputs xs;
  for (const Tensor& value : point_for(sample)) {
    xs.push_back(graph.variable(fmt::format("x{}", xs.size()), value.cast(DType::float16).cast(dtype)));
  }
  Outputs fetches;
  try {
    fetches = {sample.function(xs)};
  } catch (const InvalidArgument& error) {
    CHECK_THAT(error.what(), ContainsSubstring(std::string(to_string(dtype))));
    return {};
  }
  for (const Gradient& gradient : gradients(sin(fetches[0]), xs)) fetches.push_back(gradient.dense());
  Session session(graph);
  session.initialize_variables();
  return session.run({}, fetches);
}

TEST_CASE("every op either runs on float16, with its gradient, or refuses it when it is built") {
  std::size_t compared = 0;
  for (const GradientSample& sample : gradient_samples()) {
    INFO(sample.op);
    const std::vector<Tensor> results = results_in(DType::float16, sample);
    if (results.empty()) continue;
    ++compared;
    // This sample's matrix has low rank, and rounding would give it full rank.
    if (sample.op == "PseudoInverseProduct") continue;
    const std::vector<Tensor> expected = results_in(DType::float32, sample);
    // An error in the value changes the sine's slope, and so the gradients, by as much.
    const auto largest = [](const Tensor& tensor) {
      double most = 1;
      for (const double element : doubles(tensor)) most = std::max(most, std::abs(element));
      return most;
    };
    for (std::size_t i = 0; i < results.size(); ++i) {
      const double scale = largest(expected[0]) * (i > 0 ? largest(expected[i]) : 1);
      check_close(doubles(results[i]), doubles(expected[i]), 0, 0.01 * scale);
    }
  }
  CHECK(compared > gradient_samples().size() * 3 / 4);
}

}  // namespace
}  // namespace symgrad::test
