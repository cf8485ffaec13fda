// What the tests of this folder share.
#pragma once

#include <functional>

#include "support/evaluation.hpp"

namespace symgrad::test {

using OfPlace = std::function<double(int i, int j)>;
using OfMatrix = std::function<Output(const Output&)>;

inline Tensor matrix_of(int rows, int columns, const OfPlace& element, DType dtype = DType::float64) {
  Doubles values;
  for (int i = 0; i < rows * columns; ++i) values.push_back(element(i / columns, i % columns));
  return tensor_of(dtype, values, {rows, columns});
}

inline double largest(const Doubles& values) {
  double most = 0;
  for (const double value : values) most = std::isnan(value) || std::abs(value) > most ? std::abs(value) : most;
  return most;
}

/// Each element must be within `tolerance` times the largest expected one.
inline void check_normwise(const Doubles& actual, const Doubles& expected, double tolerance) {
  check_close(actual, expected, 0, tolerance * largest(expected));
}

/// The results of `function` for a fed value, which the compiler cannot fold.
inline std::vector<Doubles> evaluate(const Tensor& value, const std::function<Outputs(const Output&)>& function,
                                     const SessionOptions& options = {}) {
  Graph graph;
  const Output x = graph.placeholder("x", value.dtype(), value.shape());
  const Outputs ys = function(x);
  std::vector<Doubles> results;
  for (const Tensor& result : Session(graph, options).run({{x, value}}, ys)) results.push_back(doubles(result));
  return results;
}

inline Doubles evaluate_one(const Tensor& value, const OfMatrix& function) {
  return evaluate(value, [&](const Output& x) { return Outputs{function(x)}; })[0];
}

inline Output slope_of(const Output& y, const Output& x) { return gradients(y, {x})[0]; }

inline bool are_all_nan(const Doubles& values) {
  return !values.empty() && std::ranges::all_of(values, [](double value) { return std::isnan(value); });
}

}  // namespace symgrad::test
