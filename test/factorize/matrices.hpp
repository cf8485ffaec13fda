#pragma once

#include "support/evaluation.hpp"

namespace symgrad::test {

struct Matrices : Evaluation {
  std::mt19937 random{1};

  Output noise(const Shape& shape, double size = 1) {
    return graph.variable(fmt::format("v{}", graph.variables().size()),
                          random_tensor(random, dtype, shape, -size, size));
  }
  Output identity(std::int64_t order) const { return eye(graph, order, dtype); }
  /// Far from singular.
  Output near_identity(const Shape& shape) {
    return noise(shape, 0.5 / std::sqrt(std::max(shape[-1], shape[-2]) + 1)) +
           cast(equal(expand_dims(range(graph.constant(0), shape[-2]), 1), range(graph.constant(0), shape[-1])), dtype);
  }

  /// Each pair must have one shape, and differ by less than a few roundings of the largest element, or of 1.
  void check_pairs(const std::vector<std::pair<Output, Output>>& pairs) const {
    Outputs errors;
    for (const auto& [actual, expected] : pairs) {
      REQUIRE(actual.shape() == expected.shape());
      errors.push_back(reduce_max(abs(actual - expected)) / maximum(reduce_max(abs(expected)), 1));
    }
    const Doubles found = run(stack(errors));
    for (std::size_t pair = 0; pair < found.size(); ++pair) {
      CAPTURE(pair);
      CHECK(found[pair] < (dtype == DType::float32 ? 1e-5 : 2e-14));
    }
  }

  std::string plan_of(const Output& y) const {
    Session session(graph);
    session.initialize_variables();
    Profiler profiler;
    session.run({}, {y});
    return profiler.plan();
  }
};

inline int count_of(std::string_view word, std::string_view text) {
  int count = 0;
  for (auto place = text.find(word); place != std::string_view::npos; place = text.find(word, place + 1)) ++count;
  return count;
}

}  // namespace symgrad::test
