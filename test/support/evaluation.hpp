#pragma once

#include <limits>

#include "numbers.hpp"

namespace symgrad::test {

/// A graph whose values are checked with the passes, without them, and after a round trip through a GraphDef.
struct Evaluation {
  static constexpr double inf = std::numeric_limits<double>::infinity();
  static constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

  Graph graph;
  DType dtype = DType::float32;

  /// A variable, since a constant would be folded.
  Output value(const Doubles& values, const Shape& shape) {
    return graph.variable(fmt::format("v{}", graph.variables().size()), tensor_of(dtype, values, shape));
  }
  Output value(const Doubles& values) { return value(values, {values.size()}); }
  static Output slope(const Output& y, const Output& x) { return gradients(y, {x})[0]; }

  static Doubles run(const Output& result, bool optimize = true) {
    Session session(result.graph(), {.optimize = optimize});
    session.initialize_variables();
    return doubles(session.run({}, {result})[0]);
  }
  static Doubles run_exported(const Output& result) {
    return run(import_graph_def(to_graph_def(result.graph(), {.outputs = {result}})).output(result.name()));
  }

  /// Relative to each expected element, however small it is.
  void check_unexported(const Output& result, const Doubles& expected, double absolute = 0) const {
    for (const bool optimize : {true, false}) check_close(run(result, optimize), expected, tolerance(), absolute);
  }
  void check(const Output& result, const Doubles& expected, double absolute = 0) const {
    check_unexported(result, expected, absolute);
    INFO("exported");
    check_close(run_exported(result), expected, tolerance(), absolute);
  }
  double tolerance() const { return dtype == DType::float32 ? 1e-5 : 1e-12; }
};

}  // namespace symgrad::test
