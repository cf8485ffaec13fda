// Two ops of a user's own: an elementwise one, and one with a shape rule and a kernel on xtensor arrays.
// Each carries its gradient rule.
//
//   ./run example custom_op
#include <cmath>
#include <symgrad/symgrad.hpp>
#include <symgrad/xtensor.hpp>

namespace sg = symgrad;

namespace {

// Lambert's W: the w with w exp(w) = x, for x from 0 up, by Newton's method.
double lambert(double x) {
  if (x < 0) throw std::domain_error("x must not be negative");
  double w = std::log1p(x);
  for (int i = 0; i < 12; ++i) w -= (w - x * std::exp(-w)) / (1 + w);
  return w;
}

// dw = dx / (exp(w) (1 + w)). A rule builds ops, so it can be differentiated again.
void lambert_w_gradient(sg::GradientContext& c) {
  const sg::Output w = c.output(0);
  c.set(0, c.grad(0) / (sg::exp(w) * (1 + w)));
}

sg::Output lambert_w(sg::Input x) {
  static const sg::OpDef op = [] {
    sg::OpDef made = sg::elementwise_op("LambertW", lambert);
    made.gradient = lambert_w_gradient;
    return made;
  }();
  return sg::apply_op(op, {x})[0];
}

void infer_distances(sg::InferContext& c) {
  c.require_rank(0, 2);
  c.set(0, {c.shape(0)[0], c.shape(0)[0]});
}

// dx[i] = 2 Σ (g[i, j] + g[j, i]) (x[i] - x[j]).
void squared_distances_gradient(sg::GradientContext& c) {
  const sg::Output x = c.input(0);
  const sg::Output both = c.grad(0) + sg::transpose(c.grad(0));
  c.set(0, 2 * (sg::reduce_sum(both, {.axes = {1}, .keep_dims = true}) * x - sg::matmul(both, x)));
}

// The squared distance between each two rows.
sg::Output squared_distances(sg::Input points) {
  const auto kernel = [](const auto& arrays) {
    const auto x = arrays.input(0);
    arrays.output(0) = xt::sum(xt::square(xt::expand_dims(x, 1) - xt::expand_dims(x, 0)), {2});
  };
  static const sg::OpDef op = {.name = "SquaredDistances",
                               .signature = "points: T -> distances: T; T: float",
                               .infer = infer_distances,
                               .prepare = sg::array_kernel(kernel),
                               .gradient = squared_distances_gradient};
  return sg::apply_op(op, {points})[0];
}

}  // namespace

int main() {
  const sg::Tensor corners = sg::Tensor::from<double>({0, 0, 3, 0, 0, 4}, {3, 2});
  const auto both = [](const sg::Outputs& x) { return lambert_w(1 + squared_distances(x[0])); };
  const sg::GradientReport report = sg::check_gradient(both, {corners}, {.order = 3});
  fmt::print("The rules {} finite differences, to third order\n", report.passed ? "agree with" : "differ from");

  sg::Graph graph;
  const sg::Output x = graph.placeholder<double>("x", {});
  const sg::Output w = lambert_w(x);
  const sg::Output slope = sg::gradients(w, {x})[0];
  sg::Session session(graph);
  const std::vector<sg::Tensor> at_one = session.run({{x, 1}}, {w, slope, squared_distances(graph.constant(corners))});
  fmt::print("W(1) = {:.8f}, W'(1) = {:.8f}\n", at_one[0].item<double>(), at_one[1].item<double>());
  fmt::print("squared distances: {}\n", at_one[2]);
  try {
    session.run({{x, -1}}, {w});
  } catch (const sg::InvalidArgument& error) {
    fmt::print("W(-1) is refused: {}\n", error.what());
  }
}
