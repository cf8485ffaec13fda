// Compares a template on Reals with the same template on doubles.
#pragma once

#include <algorithm>
#include <support/numbers.hpp>

namespace symgrad::test {

inline double where(bool condition, double if_true, double if_false) { return condition ? if_true : if_false; }

/// A graph with one fed vector, as Reals.
struct Traced {
  explicit Traced(std::size_t size = 3) : input(graph.placeholder<double>("x", {size})), x(to_reals(input)) {}

  Doubles run(const Output& result, const Doubles& at, bool optimize = true) const {
    return doubles(Session(graph, {.optimize = optimize}).run({{input, at}}, {result})[0]);
  }
  /// How many nodes there are, other than constants and those of `x`.
  std::ptrdiff_t ops() const {
    return std::ranges::count_if(graph.nodes(), [](const Node& node) { return node.op_type() != "Const"; }) - 2;
  }
  bool same(const Real& a, const Real& b) const { return a.output(graph).name() == b.output(graph).name(); }

  Graph graph;
  Output input;
  std::vector<Real> x;
};

/// `function` maps a vector of scalars to another. Checks its values on Reals, both traced and constant.
template <class Function>
void check_values(const Function& function, const std::vector<Doubles>& points, double relative = 1e-13,
                  double absolute = 0) {
  const Traced traced(points[0].size());
  const Output y = from_reals(traced.graph, function(traced.x));
  for (const Doubles& point : points) {
    CAPTURE(point);
    const std::vector<Real> constants = function(std::vector<Real>(point.begin(), point.end()));
    for (Doubles actual : {traced.run(y, point), Doubles(constants.begin(), constants.end())}) {
      Doubles expected = function(point);
      REQUIRE(actual.size() == expected.size());
      for (std::size_t i = 0; i < actual.size(); ++i) {
        if (std::isnan(actual[i]) && std::isnan(expected[i])) actual[i] = expected[i] = 0;
      }
      check_close(actual, expected, relative, absolute);
    }
  }
}

/// Also checks the gradient of a weighted sum of the results against central differences on doubles.
template <class Function>
void check_template(const Function& function, const Doubles& point) {
  check_values(function, {point}, 1e-11, 1e-13);
  const auto total = [&]<class T>(const std::vector<T>& x) {
    T sum = 0;
    int place = 0;
    for (const T& result : function(x)) sum += std::cos(++place) * result;
    return sum;
  };
  Doubles slopes;
  for (std::size_t i = 0; i < point.size(); ++i) {
    Doubles above = point;
    Doubles below = point;
    above[i] += 1e-6;
    below[i] -= 1e-6;
    slopes.push_back((total(above) - total(below)) / 2e-6);
  }
  const Traced traced(point.size());
  const Output gradient = gradients(total(traced.x).output(traced.graph), {traced.input})[0];
  check_close(traced.run(gradient, point), slopes, 1e-6, 1e-6);
}

}  // namespace symgrad::test
