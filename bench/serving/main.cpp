// Times training beside serving on one Session, and the runtime's other overheads around a run.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <symgrad/symgrad.hpp>
#include <thread>

namespace sg = symgrad;

namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::int64_t features = 64;

/// A perceptron with dropout, so that its readers draw random values too.
struct Model {
  explicit Model(std::int64_t width) {
    const sg::Output hidden = sg::layers::Dense("first", width, {.activation = sg::relu})(x);
    y = sg::layers::Dense("last",
                          1)(sg::dropout(sg::layers::Dense("second", width, {.activation = sg::tanh})(hidden), 0.1));
    train = {sg::Adam().minimize(sg::reduce_mean(sg::square(y - 1)))};
  }

  sg::Session start(int threads = 0) const {
    sg::Session session(graph, {.threads = threads});
    session.initialize_variables();
    return session;
  }

  /// A training step or a prediction, on the given number of rows.
  std::function<void()> caller(sg::Session session, std::int64_t rows, bool trains) const {
    sg::Callable call = session.prepare({x}, {y}, trains ? train : std::vector<sg::Operation>());
    return [call, batch = std::vector<float>(rows * features, 0.5F)]() mutable { call(batch); };
  }

  sg::Graph graph;
  sg::Output x = graph.placeholder<float>("x", {sg::any, features});
  sg::Output y;
  std::vector<sg::Operation> train;
};

/// Repeats each function on a thread of its own for that long. Returns how often each ran.
std::vector<double> counts_of(std::vector<std::function<void()>> functions, Clock::duration time) {
  for (const auto& function : functions) function();
  std::vector<double> counts(functions.size());
  std::atomic<bool> stops = false;
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    threads.emplace_back([&, i] {
      double count = 0;
      for (; !stops; ++count) functions[i]();
      counts[i] = count;
    });
  }
  std::this_thread::sleep_for(time);
  stops = true;
  threads.clear();
  return counts;
}

template <class Function>
double milliseconds_of(const Function& function) {
  const Clock::time_point start = Clock::now();
  function();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(share * static_cast<double>(values.size() - 1))];
}

void share_of_steps(std::int64_t width, std::int64_t rows, std::int64_t read_rows) {
  const Model model(width);
  const auto counts = [&](bool is_shared) {
    const sg::Session training = model.start();
    const sg::Session serving = is_shared ? training : model.start();
    std::vector<std::function<void()>> functions = {model.caller(training, rows, true)};
    for (int i = 0; i < 4; ++i) functions.push_back(model.caller(serving, read_rows, false));
    return counts_of(functions, 1s);
  };
  std::vector<double> steps;
  std::vector<double> reads;
  for (int round = 0; round < 3; ++round) {
    const std::vector<double> apart = counts(false);
    const std::vector<double> shared = counts(true);
    const auto fewest_reads = [](const std::vector<double>& all) {
      return *std::min_element(all.begin() + 1, all.end());
    };
    steps.push_back(shared[0] / apart[0]);
    reads.push_back(fewest_reads(shared) / fewest_reads(apart));
  }
  fmt::print("  width {:>4}, steps of {:>4} rows, reads of {:>3}: steps x{:.2f}, the slowest reader x{:.2f}\n", width,
             rows, read_rows, quantile(steps, 0.5), quantile(reads, 0.5));
}

void latency_beside_a_long_step() {
  const Model model(64);
  const sg::Session session = model.start();
  constexpr std::int64_t trial_rows = 20'000;
  const auto trial = model.caller(session, trial_rows, true);
  trial();
  const auto rows = static_cast<std::int64_t>(trial_rows * 50 / milliseconds_of(trial));
  const auto step = model.caller(session, rows, true);
  const auto read = model.caller(session, 1, false);
  std::vector<double> steps;
  std::vector<double> reads;
  const auto timed_read = [&] {
    std::this_thread::sleep_for(2ms);
    reads.push_back(milliseconds_of(read));
  };
  counts_of({[&] { steps.push_back(milliseconds_of(step)); }, timed_read}, 2s);
  fmt::print("A call on one row beside steps of {:.0f} ms: median {:.3f} ms, 99th percentile {:.3f} ms\n",
             quantile(steps, 0.5), quantile(reads, 0.5), quantile(reads, 0.99));
}

void processor_time_of_lone_runs() {
  const Model model(256);
  const auto milliseconds_per_run = [&](int threads) {
    constexpr int runs = 50;
    const auto read = model.caller(model.start(threads), 96, false);
    read();
    const std::clock_t start = std::clock();
    for (int i = 0; i < runs; ++i) {
      read();
      std::this_thread::sleep_for(20ms);
    }
    return 1000 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / runs;
  };
  fmt::print("Processor time of runs 20 ms apart: {:.2f} ms on 1 thread, {:.2f} ms on 2\n", milliseconds_per_run(1),
             milliseconds_per_run(2));
}

void time_per_feed(int count) {
  sg::Graph graph;
  sg::Outputs feeds;
  sg::Outputs fetches;
  for (int i = 0; i < count; ++i) {
    fetches.push_back(feeds.emplace_back(graph.placeholder<float>(fmt::format("x{}", i), {})) + 1);
  }
  sg::Callable call = sg::Session(graph).prepare(feeds, fetches);
  const std::vector<sg::Argument> arguments(count, 1);
  std::vector<double> times(20);
  for (double& time : times) time = milliseconds_of([&] { call.call(arguments); });
  fmt::print("A call with {:>5} feeds and results: {:.0f} ns for each\n", count, 1e6 * quantile(times, 0.5) / count);
}

}  // namespace

int main() try {
  fmt::print("Four reading threads on the Session that trains, against the same on another Session:\n");
  share_of_steps(16, 8, 1);
  share_of_steps(128, 64, 1);
  share_of_steps(128, 64, 64);
  share_of_steps(512, 256, 1);
  share_of_steps(512, 256, 256);
  latency_beside_a_long_step();
  processor_time_of_lone_runs();
  for (const int count : {1000, 10'000}) time_per_feed(count);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
