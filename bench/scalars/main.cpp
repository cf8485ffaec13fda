// symgrad_bench_scalars [OPS...] times a random graph of float64 scalar sums and products with its gradient: the cost
// of each op, and of building, differentiating and compiling. The default is 50000 500000.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>
#include <stdexcept>
#include <symgrad/symgrad.hpp>

#include "tape.hpp"

namespace scalars {
namespace {

namespace sg = symgrad;
using Clock = std::chrono::steady_clock;

double milliseconds(Clock::duration duration) { return std::chrono::duration<double, std::milli>(duration).count(); }

sg::Output build(const Tape& tape, const sg::Output& x) {
  sg::Outputs values = sg::unstack(x);
  values.reserve(values.size() + tape.ops.size());
  for (const Op& op : tape.ops) {
    values.push_back(op.is_product ? values[op.left] * values[op.right] : values[op.left] + values[op.right]);
  }
  return values.back();
}

// The additions and multiplications of a graph. A sum of n terms is n - 1 additions.
std::int64_t arithmetic_ops(const std::vector<sg::Node>& nodes) {
  const std::set<std::string> arithmetic = {"AddV2", "AddN", "Mul", "MulNoNan", "ZeroProduct"};
  std::int64_t count = 0;
  for (const sg::Node& node : nodes) {
    if (arithmetic.contains(node.op_type())) count += std::ssize(node.inputs()) - 1;
  }
  return count;
}

void require_agreement(const std::vector<sg::Tensor>& results, const Evaluation& expected) {
  const auto is_close = [](double got, double want) { return std::abs(got - want) <= 1e-9 * std::abs(want); };
  if (!is_close(results[0].item<double>(), expected.value) ||
      !std::ranges::equal(results[1].values<double>(), expected.gradient, is_close)) {
    throw std::runtime_error("the results differ from those of the plain tape");
  }
}

// The fastest of the calls that fit in half a second, and of at least five.
double fastest_call_ms(sg::Callable& callable, const std::vector<double>& inputs) {
  double fastest = HUGE_VAL;
  const Clock::time_point first = Clock::now();
  for (int calls = 0; calls < 5 || milliseconds(Clock::now() - first) < 500; ++calls) {
    const Clock::time_point start = Clock::now();
    callable(inputs);
    fastest = std::min(fastest, milliseconds(Clock::now() - start));
  }
  return fastest;
}

void run(int count) {
  const Tape tape = random_tape(count, 1);

  const Clock::time_point start = Clock::now();
  sg::Graph graph;
  const sg::Output x = graph.placeholder<double>("x", {tape.inputs.size()});
  const sg::Output y = build(tape, x);
  const Clock::time_point built = Clock::now();
  const sg::Output gradient = sg::gradients(y, {x})[0];
  const Clock::time_point differentiated = Clock::now();
  sg::Callable callable = sg::Session(graph).prepare({x}, {y, gradient});
  const std::vector<sg::Tensor>& results = callable(tape.inputs);
  const Clock::time_point called = Clock::now();

  const Evaluation expected = evaluate(tape);
  require_agreement(results, expected);
  const double call_ms = fastest_call_ms(callable, tape.inputs);
  require_agreement(callable(tape.inputs), expected);
  const std::vector<sg::Node> nodes = graph.nodes();
  const std::int64_t executed = arithmetic_ops(nodes);
  fmt::print("{:>8} {:>8} {:>9} {:>9.2f} {:>9.1f} {:>13.1f} {:>11.1f} {:>14.1f}\n", tape.ops.size(), nodes.size(),
             executed, 1e6 * call_ms / static_cast<double>(executed), milliseconds(built - start),
             milliseconds(differentiated - built), milliseconds(called - differentiated), milliseconds(called - start));
  std::fflush(stdout);
}

}  // namespace
}  // namespace scalars

int main(int argc, char** argv) try {
  std::vector<int> counts;
  for (int i = 1; i < argc; ++i) counts.push_back(std::atoi(argv[i]));
  if (counts.empty()) counts = {50'000, 500'000};
  if (std::ranges::min(counts) < 100) throw std::invalid_argument("usage: symgrad_bench_scalars [OPS...], from 100 up");
  fmt::print("{:>8} {:>8} {:>9} {:>9} {:>9} {:>13} {:>11} {:>14}\n", "ops", "nodes", "executed", "ns an op",
             "build, ms", "gradients, ms", "compile, ms", "first call, ms");
  for (const int count : counts) scalars::run(count);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
