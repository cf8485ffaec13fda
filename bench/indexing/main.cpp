// symgrad_bench_indexing [FILTER [STEPS]] times loops that read or write one element, row or column of a large value in
// each step, with their gradients. It runs the cases whose names match the regular expression FILTER, for STEPS (500)
// and for four times as many. Where time and memory are linear in the steps, their growth for each step is about 1.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <regex>
#include <stdexcept>

#include "cases.hpp"

namespace indexing {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

struct Cost {
  double seconds = HUGE_VAL;  // Of the fastest call.
  double peak_bytes = 0;
};

void require_agreement(const std::vector<sg::Tensor>& results, const Expected& expected) {
  const auto is_close = [](double got, double want) { return std::abs(got - want) <= 1e-9 * std::abs(want); };
  if (!is_close(results[0].item<double>(), expected.value) ||
      !std::ranges::equal(results[1].values<double>(), expected.gradient, is_close)) {
    throw std::runtime_error("the results differ from those of plain C++");
  }
}

Cost measure(const Case& c, std::int64_t count) {
  std::vector<double> values(shape_for(c.part, count).elements());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = 0.25 + 0.15 * std::sin(static_cast<double>(i));

  sg::Graph graph;
  const sg::Output x = graph.placeholder<double>("x", shape_for(c.part, c.has_static_extents ? count : sg::any));
  const sg::Output y = c.build(x);
  const sg::Output gradient = sg::gradients(y, {x})[0];
  sg::Callable callable = sg::Session(graph).prepare({x}, {y, gradient});
  callable(values);

  Cost cost;
  const Clock::time_point first = Clock::now();
  for (int calls = 0; calls < 2 || seconds_since(first) < 0.02; ++calls) {
    const Clock::time_point start = Clock::now();
    callable(values);
    cost.seconds = std::min(cost.seconds, seconds_since(start));
  }
  const Expected expected = expected_for(c.part, c.use, values);
  require_agreement(callable(values), expected);
  const sg::Profiler profiler;
  callable(values);
  cost.peak_bytes = static_cast<double>(profiler.profile().peak_bytes);
  return cost;
}

// Returns false if the case fails.
bool report(const Case& c, std::int64_t steps) try {
  fmt::print("{:<38}", c.name);
  const Cost small = measure(c, steps + 1);
  const Cost large = measure(c, 4 * steps + 1);
  const double small_ns = 1e9 * small.seconds / static_cast<double>(steps);
  const double large_ns = 1e9 * large.seconds / static_cast<double>(4 * steps);
  fmt::print("{:>10.1f}{:>10.1f}{:>8.2f}{:>12.1f}{:>12.1f}{:>8.2f}\n", small_ns, large_ns, large_ns / small_ns,
             small.peak_bytes / 1e3, large.peak_bytes / 1e3, large.peak_bytes / (4 * small.peak_bytes));
  return true;
} catch (const std::exception& error) {
  fmt::print("FAILED: {}\n", error.what());
  return false;
}

}  // namespace
}  // namespace indexing

int main(int argc, char** argv) try {
  const std::regex filter(argc > 1 ? argv[1] : "");
  const std::int64_t steps = argc > 2 ? std::atoll(argv[2]) : 500;
  if (argc > 3 || steps < 1) throw std::invalid_argument("usage: symgrad_bench_indexing [FILTER [STEPS]]");
  std::vector<indexing::Case> cases = indexing::all_cases();
  std::erase_if(cases, [&](const indexing::Case& c) { return !std::regex_search(c.name, filter); });
  if (cases.empty()) throw std::invalid_argument("no case matches; names are like scan/updated/gather/column/any");

  fmt::print("{:<38}{:^28}{:^32}\n", "", "ns a step", "peak memory, kB");
  fmt::print("{0:<38}{1:>10}{2:>10}{3:>8}{1:>12}{2:>12}{3:>8}\n", "steps", steps, 4 * steps, "growth");
  bool passed = true;
  for (const indexing::Case& c : cases) {
    passed &= indexing::report(c, steps);
    std::fflush(stdout);
  }
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
