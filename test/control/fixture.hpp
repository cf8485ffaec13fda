#pragma once

#include "support/numbers.hpp"

namespace symgrad::test {

using X = const Outputs&;

struct Program {
  Graph graph{{.seed = 3}};

  Output scalar(const char* name) { return graph.placeholder<double>(name, {}); }
  Output vector(const char* name) { return graph.placeholder<double>(name, {any}); }
  Variable variable(const char* name, const Doubles& values, const Shape& shape) {
    return graph.variable(name, Tensor::from(values, shape));
  }
  Session start(bool optimize = true) const {
    Session session(graph, {.optimize = optimize});
    session.initialize_variables();
    return session;
  }
  /// With passes and without.
  void check(const Output& value, const Doubles& expected, const std::vector<Feed>& feeds = {}) const {
    for (const bool optimize : {true, false}) {
      INFO("passes " << optimize);
      check_close(start(optimize).run(feeds, {value})[0], expected, 1e-12, 1e-13);
    }
  }
};

inline Output slope(const Output& y, const Output& x) { return gradients(y, {x})[0]; }

}  // namespace symgrad::test
