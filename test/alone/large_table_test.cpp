#include "support/files.hpp"
#include "support/numbers.hpp"
#include "support/resident_memory.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("a 4 GiB zero table, trained with Adam on a thousand rows, stays under 100 MB resident") {
  constexpr std::int64_t rows = 1 << 24;
  constexpr int width = 64;
  Graph graph;
  const Variable table = graph.variable<float>("table", {rows, width}, init::zeros());
  const Output ids = graph.placeholder<std::int64_t>("ids", {any});
  const Output loss = reduce_mean(square(sparse_segment_mean(table, ids, range(0, dim(ids, 0))) - 1));
  Adam adam({.learning_rate = 0.05});
  const Operation update = adam.minimize(loss);
  Session session(graph);
  if (GENERATE(false, true)) session.run({}, {}, {zero_initializer(table)});
  session.initialize_variables();

  Callable step = session.prepare({ids}, {loss}, {update});
  float last_loss = 1;
  for (int i = 0; i < 20; ++i) {
    std::vector<std::int64_t> batch;
    for (int row = i % 2; row < 1000; row += 2) batch.push_back(rows - 1 - row * (rows / 1000));
    last_loss = step(batch)[0].item<float>();
  }
  CHECK(last_loss < 0.5);
  for (const Variable& variable : {table, *adam.get_slot(table, "v")}) {
    const Doubles values = doubles(session.read_rows(variable, {rows - 2, rows - 1}));
    CHECK(values.front() == 0);
    CHECK(values.back() > 0);
  }
  CHECK(peak_resident_bytes() < 100'000'000);
}

TEST_CASE("a table and a slot of 128 MiB each are saved and restored without being held whole") {
  constexpr std::int64_t rows = 1 << 19;
  Graph graph;
  const Variable table = graph.variable<float>("table", {rows, 64}, init::zeros());
  Adagrad adagrad({.learning_rate = 1, .initial_accumulator_value = 3});
  const Operation update = adagrad.minimize(reduce_sum(gather(table, rows - 1)));
  Session session(graph);
  session.initialize_variables();
  session.run({}, {}, {update});
  const TemporaryFolder folder;
  save_checkpoint(session, folder / "saved");
  Session restored(graph);
  restore_checkpoint(restored, folder / "saved");
  CHECK(doubles(restored.read_rows(table, {rows - 1})) == Doubles(64, -0.5));
  CHECK(doubles(restored.read_rows(*adagrad.get_slot(table, "accumulator"), {7})) == Doubles(64, 3));
  CHECK(peak_resident_bytes() < 100'000'000);
}

}  // namespace
}  // namespace symgrad::test
