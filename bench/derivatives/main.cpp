// symgrad_bench_derivatives PROBLEM FOLDER [--seconds S] runs one problem for compare.py. See README.md.
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <stdexcept>

#include "problems.hpp"

namespace derivatives {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// The median of seven blocks of calls, after one block that warms up.
double microseconds_per_call(sg::Callable& callable, const std::vector<sg::Argument>& arguments, double seconds) {
  std::vector<double> blocks;
  for (int block = 0; block < 8; ++block) {
    const Clock::time_point start = Clock::now();
    double calls = 0;
    do {
      callable.call(arguments);
      ++calls;
    } while (seconds_since(start) < seconds / 8);
    if (block > 0) blocks.push_back(1e6 * seconds_since(start) / calls);
  }
  std::ranges::sort(blocks);
  return blocks[3];
}

void run(const Problem& problem, const std::filesystem::path& folder, double seconds) {
  std::vector<sg::Tensor> values;
  for (const std::string& name : problem.inputs) values.push_back(sg::read_npy(folder / (name + ".npy")));
  const std::vector<sg::Argument> arguments(values.begin(), values.end());

  const Clock::time_point start = Clock::now();
  sg::Graph graph;
  sg::Outputs inputs;
  for (std::size_t i = 0; i < values.size(); ++i) {
    inputs.push_back(graph.placeholder(problem.inputs[i], values[i].dtype(), values[i].shape()));
  }
  const sg::Outputs fetches = problem.results(inputs);
  sg::Callable callable = sg::Session(graph).prepare(inputs, fetches);
  const std::vector<sg::Tensor>& results = callable.call(arguments);
  const double first_call_ms = 1e3 * seconds_since(start);

  const double call_us = microseconds_per_call(callable, arguments, seconds);
  for (std::size_t i = 0; i < results.size(); ++i) sg::write_npy(folder / fmt::format("result_{}.npy", i), results[i]);
  fmt::print("{{\"first_call_ms\": {:.3f}, \"call_us\": {:.3f}}}\n", first_call_ms, call_us);
}

}  // namespace
}  // namespace derivatives

int main(int argc, char** argv) try {
  derivatives::Problems problems = derivatives::array_problems();
  problems.merge(derivatives::scalar_problems());
  const std::vector<std::string> args(argv + 1, argv + argc);
  const bool has_seconds = args.size() == 4 && args[2] == "--seconds";
  if ((args.size() != 2 && !has_seconds) || !problems.contains(args[0])) {
    fmt::print(stderr, "usage: symgrad_bench_derivatives PROBLEM FOLDER [--seconds S]\nproblems:");
    for (const auto& [name, problem] : problems) fmt::print(stderr, " {}", name);
    fmt::print(stderr, "\n");
    return 2;
  }
  derivatives::run(problems.at(args[0]), args[1], has_seconds ? std::stod(args[3]) : 1.0);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
