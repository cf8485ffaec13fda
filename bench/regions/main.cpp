// symgrad_bench_regions [FILTER] times written-out softmaxes and norms in float32, with the gradients of all their
// inputs, beside kernels made for them. It runs the cases whose names match the regular expression FILTER.
#include <algorithm>
#include <cmath>
#include <random>
#include <regex>
#include <set>
#include <stdexcept>

#include "engines.hpp"

namespace regions {
namespace {

constexpr int rounds = 7;
constexpr double round_seconds = 0.02;

// The arguments, and then the upstream gradient.
std::vector<sg::Tensor> random_inputs(std::vector<sg::Shape> shapes) {
  shapes.push_back(shapes[0]);
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0.5F, 1);
  std::vector<sg::Tensor> inputs;
  for (const sg::Shape& shape : shapes) {
    std::vector<float> values(shape.elements());
    for (float& value : values) value = normal(random);
    inputs.push_back(sg::Tensor::from(values, shape));
  }
  return inputs;
}

// Within 1e-5 by norm, which leaves room for float32 sums in another order.
bool agree(const std::vector<float>& got, const std::vector<float>& want) {
  if (got.size() != want.size()) return false;
  double errors = 0;
  double squares = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    errors += std::pow(got[i] - want[i], 2);
    squares += std::pow(want[i], 2);
  }
  return std::sqrt(errors) <= 1e-5 * std::sqrt(squares);
}

// Returns false if the results differ.
bool report(const Case& c, int threads) {
  const std::vector<sg::Tensor> inputs = random_inputs(c.shapes);
  const std::unique_ptr<Engine> written_out = make_engine(c.written_out, inputs, threads);
  const std::unique_ptr<Engine> opponent =
      std::visit([&](const auto& kind) { return make_engine(kind, inputs, threads); }, c.opponent);
  double ours = HUGE_VAL;
  double theirs = HUGE_VAL;
  for (int round = 0; round < rounds; ++round) {
    ours = std::min(ours, written_out->time_round(round_seconds));
    theirs = std::min(theirs, opponent->time_round(round_seconds));
  }
  const bool agrees = std::ranges::equal(written_out->results(), opponent->results(), agree);
  fmt::print("{:<30}{:>8}{:>17.1f}{:>12.1f}  {:<9}{:>6.2f}{}\n", c.name, threads, 1e6 * ours, 1e6 * theirs,
             std::holds_alternative<Function>(c.opponent) ? "library" : "by hand", ours / theirs,
             agrees ? "" : "  FAILED: the results differ");
  std::fflush(stdout);
  return agrees;
}

}  // namespace
}  // namespace regions

int main(int argc, char** argv) try {
  if (argc > 2) throw std::invalid_argument("usage: symgrad_bench_regions [FILTER]");
  const std::regex filter(argc > 1 ? argv[1] : "");
  std::vector<regions::Case> cases = regions::all_cases();
  std::erase_if(cases, [&](const regions::Case& c) { return !std::regex_search(c.name, filter); });
  if (cases.empty()) throw std::invalid_argument("no case matches; names are like rms_norm/256x256");

  fmt::print("{:<30}{:>8}{:>17}{:>12}  {:<9}{:>6}\n", "", "threads", "written out, us", "kernel, us", "", "ratio");
  const std::set<int> thread_counts = {1, symgrad::Session(symgrad::Graph()).threads()};
  bool passed = true;
  for (const regions::Case& c : cases) {
    for (const int threads : thread_counts) passed &= regions::report(c, threads);
  }
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
