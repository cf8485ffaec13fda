// The bytes that a rank sends in a data-parallel step, and what the step costs beside one without MPI.
//
//   tools/mpirun.sh 2 build/release/bin/symgrad_bench_mpi
#include <algorithm>
#include <chrono>
#include <random>
#include <symgrad/mpi.hpp>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

constexpr int width = 64;
constexpr int rounds = 31;

template <class Action>
double microseconds_of(const sg::mpi::World& world, const Action& action) {
  world.sum(0);  // All ranks start together.
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void measure(const sg::mpi::World& world, std::int64_t rows, std::int64_t touched, bool is_sparse) {
  sg::Graph graph;
  const sg::Variable table = graph.variable<float>("table", {rows, width}, sg::init::zeros());
  const sg::Output ids = graph.placeholder<std::int64_t>("ids", {touched});
  sg::Adagrad adagrad({.learning_rate = 0.1});
  auto gradients = adagrad.compute_gradients(sg::reduce_mean(sg::square(sg::gather(table, ids) - 1)));
  if (!is_sparse) gradients[0].gradient = gradients[0].gradient.dense();
  const sg::Operation local = adagrad.apply_gradients(gradients);
  const sg::Operation shared = adagrad.apply_gradients(sg::mpi::DataParallel(world, adagrad).average(gradients));

  sg::Session session(graph, {.threads = 1});
  session.initialize_variables();
  std::vector<std::int64_t> batch(touched);
  for (std::int64_t i = 0; i < touched; ++i) batch[i] = (i * world.size() + world.rank()) % rows;
  std::ranges::shuffle(batch, std::mt19937(world.rank()));
  sg::Callable alone = session.prepare({ids}, {}, {local});
  sg::Callable together = session.prepare({ids}, {}, {shared});

  const std::int64_t before = world.bytes_sent();
  together(batch);
  const std::int64_t bytes = world.bytes_sent() - before;
  std::vector<double> times_alone, times_together;
  for (int round = 0; round < rounds; ++round) {
    times_alone.push_back(microseconds_of(world, [&] { alone(batch); }));
    times_together.push_back(microseconds_of(world, [&] { together(batch); }));
  }
  if (world.rank() > 0) return;
  fmt::print("| {} | {} | {} | {} | {:.0f} | {:.0f} |\n", is_sparse ? "sparse" : "dense", rows, touched, bytes,
             median(times_alone), median(times_together));
}

}  // namespace

int main() try {
  const sg::mpi::World world;
  if (world.rank() == 0) {
    fmt::print("{} ranks, rows of {} floats\n", world.size(), width);
    fmt::print("| Gradient | Rows | Rows touched by a rank | Bytes sent | Step alone, µs | Together, µs |\n");
    fmt::print("|---|---|---|---|---|---|\n");
  }
  for (const int rows : {100'000, 10'000'000}) {
    for (const int touched : {10, 1000, 10'000}) measure(world, rows, touched, true);
  }
  for (const int rows : {10'000, 100'000}) measure(world, rows, 1000, false);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
