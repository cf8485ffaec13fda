// Differentiates through Eigen's types.
#include <cmath>
#include <symgrad/eigen.hpp>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

int main() {
  sg::Graph graph;
  const sg::Output x = graph.constant({3.0, 4.0});
  const sg::Real length = Eigen::Vector2<sg::Real>(sg::to_reals(x).data()).norm();
  const sg::Output slope = sg::gradients(length.output(graph), {x})[0];
  return std::abs(sg::Session(graph).run({}, {slope})[0].at<double>({0}) - 0.6) < 1e-12 ? 0 : 1;
}
