// symgrad_bench_scaling prints the microseconds for each node, forward or backward, that building, differentiating and
// compiling take, for graphs of several forms and sizes. Constant figures down a column mean linear time.
#include <chrono>
#include <symgrad/symgrad.hpp>

namespace {

namespace sg = symgrad;
using sg::Output;

// Each of these adds about `nodes` nodes, and their gradients add three times as many.

Output chain(sg::Graph& /*graph*/, Output x, int nodes) {
  for (int i = 0; i < nodes / 3; ++i) x = sg::tanh(x) * x + x;
  return x;
}

Output fan(sg::Graph& /*graph*/, Output x, int nodes) {
  Output total = x;
  for (int i = 0; i < nodes / 4; ++i) total = total + sg::sin(x * (1 + 1e-6 * i));
  return total;
}

Output layers(sg::Graph& graph, Output x, int nodes) {
  const sg::Variable weight = graph.variable<float>("weight", {4, 4}, sg::init::glorot_uniform());
  for (int i = 0; i < nodes / 3; ++i) x = sg::softmax(sg::matmul(x, weight)) + x;
  return x;
}

Output variables(sg::Graph& graph, Output x, int nodes) {
  for (int i = 0; i < nodes / 5; ++i) {
    x = sg::tanh(x + graph.variable<float>(fmt::format("bias{}", i), {4}, sg::init::zeros()));
  }
  return x;
}

void measure(const char* name, Output (*form)(sg::Graph&, Output, int), int nodes) {
  auto last = std::chrono::steady_clock::now();
  const auto lap = [&] {
    const auto before = std::exchange(last, std::chrono::steady_clock::now());
    return std::chrono::duration<double, std::micro>(last - before).count() / nodes;
  };
  sg::Graph graph;
  const Output x = graph.placeholder<float>("x", {sg::any, 4});
  const Output loss = sg::reduce_sum(form(graph, x, nodes / 4));
  const double building = lap();
  sg::Outputs xs = {x};
  for (const sg::Variable& variable : graph.variables()) xs.push_back(variable);
  sg::Outputs fetches;
  for (const sg::Gradient& gradient : sg::gradients(loss, xs)) fetches.push_back(gradient);
  const double differentiating = lap();
  sg::Session session(graph);
  session.initialize_variables();
  session.run({{x, sg::Tensor::from(std::vector<float>(8), {2, 4})}}, fetches);
  fmt::print("{:<10} {:>8} {:>8.2f} {:>14.2f} {:>22.2f}\n", name, nodes, building, differentiating, lap());
  std::fflush(stdout);
}

}  // namespace

int main() {
  fmt::print("{:<10} {:>8} {:>8} {:>14} {:>22}\n", "form", "nodes", "build", "differentiate", "compile and run once");
  for (const auto& [name, form] :
       {std::pair("chain", &chain), {"fan", &fan}, {"layers", &layers}, {"variables", &variables}}) {
    for (const int nodes : {10'000, 100'000, 1'000'000}) measure(name, form, nodes);
  }
}
