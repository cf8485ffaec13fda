// The step time and slot memory of sparse updates, for the same ids in tables of 1 and 10 million rows.
#include <algorithm>
#include <chrono>
#include <fstream>
#include <random>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

constexpr std::int64_t small_table = 1'000'000;
constexpr int width = 32;
constexpr int ids_per_step = 4096;
constexpr int batches = 50;
constexpr int rounds = 9;

double resident_megabytes() {
  std::ifstream rollup("/proc/self/smaps_rollup");
  std::string word;
  while (rollup >> word && word != "Anonymous:") continue;
  double kilobytes = 0;
  rollup >> kilobytes;
  return kilobytes * 1024 / 1e6;
}

using IdBatches = std::vector<std::vector<std::int64_t>>;

class Trainer {
 public:
  Trainer(sg::Optimizer&& optimizer, std::int64_t rows, const IdBatches& ids) : ids_(ids) {
    sg::Graph graph;
    // Not a constant, so that the table is resident before the slots are measured.
    const sg::Variable table = graph.variable<float>("table", {rows, width}, sg::init::normal(0.1));
    const sg::Output fed = graph.placeholder<std::int64_t>("ids", {ids_per_step});
    const sg::Operation train = optimizer.minimize(sg::reduce_mean(sg::square(sg::gather(table, fed) - 1)));
    sg::Session session(graph);
    session.initialize_variables();
    step_ = session.prepare({fed}, {}, {train});
    const double before = resident_megabytes();
    microseconds_per_step();
    slot_megabytes_ = resident_megabytes() - before;
  }

  double microseconds_per_step() {
    const auto start = std::chrono::steady_clock::now();
    for (const std::vector<std::int64_t>& batch : ids_) (*step_)(batch);
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / batches;
  }
  double slot_megabytes() const { return slot_megabytes_; }

 private:
  const IdBatches& ids_;
  std::optional<sg::Callable> step_;
  double slot_megabytes_ = 0;
};

// The two tables alternate, so that noise affects both alike.
template <class Make>
void compare(const char* name, const Make& make, const IdBatches& ids) {
  Trainer small(make(), small_table, ids);
  Trainer large(make(), 10 * small_table, ids);
  std::vector<double> small_times, large_times;
  for (int round = 0; round < rounds; ++round) {
    small_times.push_back(small.microseconds_per_step());
    large_times.push_back(large.microseconds_per_step());
  }
  std::ranges::sort(small_times);
  std::ranges::sort(large_times);
  const double a = small_times[rounds / 2];
  const double b = large_times[rounds / 2];
  fmt::print("{:<10} step {:.0f} -> {:.0f} us (x{:.2f})   slots {:.1f} -> {:.1f} MB (x{:.2f})\n", name, a, b, b / a,
             small.slot_megabytes(), large.slot_megabytes(), large.slot_megabytes() / small.slot_megabytes());
}

}  // namespace

int main() try {
  std::mt19937_64 random(1);
  IdBatches ids(batches, std::vector<std::int64_t>(ids_per_step));
  for (std::vector<std::int64_t>& batch : ids) std::ranges::generate(batch, [&] { return random() % small_table; });
  fmt::print("From 1 to 10 million rows of {} floats, with {} batches of {} ids:\n", width, batches, ids_per_step);
  compare("Adagrad", [] { return sg::Adagrad({.learning_rate = 0.1}); }, ids);
  compare("lazy Adam", [] { return sg::Adam({.lazy = true}); }, ids);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
