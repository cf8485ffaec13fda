// Times the training steps of an exported model. README.md has the files that FOLDER must hold, and what is printed.
#include <algorithm>
#include <chrono>
#include <fstream>
#include <iterator>
#include <set>
#include <symgrad/symgrad.hpp>

#include "../workloads.hpp"

namespace sg = symgrad;

namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

std::vector<std::string> words_in(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return {std::istream_iterator<std::string>(file), {}};
}

double flops_of(const auto& step) {
  const sg::Profiler profiler;
  step();
  double flops = 0;
  for (const sg::Profile::Op& op : profiler.profile().ops) flops += op.flops;
  return flops;
}

void time_training(const std::filesystem::path& folder, double seconds, bool profiles) {
  const std::vector<std::string> listed = words_in(folder / "weights.txt");
  const std::set<std::string> weights(listed.begin(), listed.end());
  const sg::Graph graph =
      sg::import_onnx(folder / "model.onnx", {.thaw = [&](const std::string& name) { return weights.contains(name); }});
  const sg::Safetensors batch = sg::read_safetensors(folder / "batch.safetensors");
  std::vector<sg::Feed> feeds;
  for (const auto& [name, tensor] : batch.tensors) feeds.push_back({graph.output(name), tensor});

  const Clock::time_point start = Clock::now();
  const sg::Output loss = graph.output("loss");
  sg::Momentum optimizer({.learning_rate = std::stod(words_in(folder / "rate.txt").at(0)), .momentum = 0.9});
  const sg::Operation train = optimizer.minimize(loss);
  sg::Session session(graph);
  session.initialize_variables();
  const auto step = [&] { return session.run(feeds, {loss}, {train})[0].item<float>(); };
  std::vector<float> losses = {step()};
  const double first_step = seconds_since(start);
  while (losses.size() < 5) losses.push_back(step());

  std::optional<sg::Profiler> profiler;
  if (profiles) profiler.emplace();
  std::vector<double> times;
  for (const Clock::time_point begin = Clock::now(); times.size() < 5 || seconds_since(begin) < seconds;) {
    const Clock::time_point before = Clock::now();
    step();
    times.push_back(seconds_since(before));
  }
  std::ranges::sort(times);
  const double peak_rss_mb = bench::PeakRssMb();
  if (profiler) fmt::print("{}", profiler->profile().table());
  fmt::print(R"({{"step_us": {:.1f}, "first_step_ms": {:.1f}, "peak_rss_mb": {:.1f}, "loss_1": {}, "loss_5": {}, )"
             R"("flops": {:.4g}}})"
             "\n",
             1e6 * times[times.size() / 2], 1e3 * first_step, peak_rss_mb, losses[0], losses[4], flops_of(step));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool profiles = arguments.size() == 4 && arguments[3] == "--profile";
  if ((arguments.size() != 3 && !profiles) || arguments[1] != "--seconds") {
    fmt::print(stderr, "Usage: symgrad_bench_zoo FOLDER --seconds S [--profile]\n");
    return 2;
  }
  time_training(arguments[0], std::stod(arguments[2]), profiles);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
