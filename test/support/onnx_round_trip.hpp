#pragma once

#include "files.hpp"
#include "numbers.hpp"
#include "onnx_cases.hpp"

namespace symgrad::test {

/// Exports the case, imports the file, and compares the results of the two graphs.
inline void check_round_trip(std::string_view name, const OnnxCase& given) {
  given.keep(name);
  const TemporaryFolder folder;
  given.write(folder / "model.onnx");
  const Graph graph = import_onnx(folder / "model.onnx");
  Outputs outputs;
  while (outputs.size() < given.outputs.size()) outputs.push_back(graph.output(OnnxCase::output_name(outputs.size())));
  Session session(graph, {.threads = 1, .optimize = false});
  const std::vector<Tensor> results = session.run(given.feeds_in(graph), outputs);
  const std::vector<Tensor> expected = given.run();
  double largest = 0;
  for (const Tensor& tensor : expected) {
    for (const double element : doubles(tensor))
      largest = std::max(largest, std::isfinite(element) ? std::abs(element) : 0);
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    INFO(name << ", output " << i);
    REQUIRE(results[i].dtype() == expected[i].dtype());
    REQUIRE(results[i].shape() == expected[i].shape());
    if (detail::same_bits(results[i], expected[i])) continue;
    REQUIRE(is_float(expected[i].dtype()));
    // No result has this value, and it stands for NaN, which equals nothing.
    const auto comparable = [](const Tensor& tensor) {
      Doubles elements = doubles(tensor);
      std::ranges::replace_if(elements, [](double x) { return std::isnan(x); }, 1e300);
      return elements;
    };
    const double tolerance = expected[i].dtype() == DType::float64 ? 1e-9 : 1e-4;
    check_close(comparable(results[i]), comparable(expected[i]), tolerance, tolerance * largest / 100);
  }
}

/// `y`, and then the gradients of the squares of the values before, to that order.
inline Outputs with_derivatives(const Output& y, const Outputs& xs, int order) {
  Outputs all = {y};
  Outputs last = {y};
  for (int done = 0; done < order; ++done) {
    for (Output& value : last) value = square(value);
    last = Inputs(gradients(last, xs)).outputs();
    all.insert(all.end(), last.begin(), last.end());
  }
  return all;
}

}  // namespace symgrad::test
