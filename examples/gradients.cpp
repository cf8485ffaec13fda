// What `gradients` does: it adds ops to the graph. They can be printed, run, and differentiated again.
//
//   ./run example gradients
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

void derivatives() {
  sg::Graph graph;
  const sg::Output x = graph.placeholder<double>("x", {});
  const sg::Output y = (x * sg::exp(x)).named("y");
  fmt::print("The graph of y = x exp(x):\n{}\n", graph);

  const sg::Output slope = sg::gradients(y, {x})[0];
  fmt::print("The same graph after gradients(y, {{x}}):\n{}\n", graph);

  // A gradient is an ordinary value, so the second derivative is the gradient of the first.
  const sg::Output curvature = sg::gradients(slope, {x})[0];
  sg::Session session(graph);
  const std::vector<sg::Tensor> at_one = session.run({{x, 1}}, {y, slope, curvature});
  fmt::print("At x = 1, where they are e, 2e and 3e: y = {:.5f}, y' = {:.5f}, y'' = {:.5f}\n\n",
             at_one[0].item<double>(), at_one[1].item<double>(), at_one[2].item<double>());
}

void sparse_gradient() {
  sg::Graph graph;
  const sg::Variable table = graph.variable<float>("table", {1'000'000, 2}, sg::init::zeros());
  // Two bags of rows: {7, 500000} and {7}.
  const sg::Output means = sg::sparse_segment_mean(table, {7, 500'000, 7}, {0, 0, 1});

  // The gradient names the rows that were read, and has values for those alone.
  const sg::IndexedSlices slices = sg::gradients(sg::reduce_sum(means), {table})[0].slices();
  sg::Session session(graph);
  session.initialize_variables();
  const std::vector<sg::Tensor> parts = session.run({}, {slices.indices, slices.values});
  fmt::print("The gradient of {} comes from {}:\n", table, slices.values.node().op_type());
  fmt::print("rows {} get {}\n", parts[0], parts[1]);
}

}  // namespace

int main() {
  derivatives();
  sparse_gradient();
}
