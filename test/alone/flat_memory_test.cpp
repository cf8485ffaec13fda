#include <random>

#include "support/numbers.hpp"
#include "support/resident_memory.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("memory stays flat over many steps with changing batch sizes") {
  Graph graph;
  const Output ids = graph.placeholder<int>("ids", {any});
  const Output hidden = layers::Dense("hidden", 4, {.activation = relu})(layers::Embedding("table", 64, 4)(ids));
  const Output loss = mean_squared_error(dropout(hidden, 0.1), 1);
  const Operation train = Adam().minimize(loss);
  Session session(graph, {.threads = 1});
  session.initialize_variables();
  Callable step = session.prepare({ids}, {loss, hidden}, {train});

  std::mt19937 random(1);
  const auto peak_after = [&](int steps) {
    for (int i = 0; i < steps; ++i) {
      std::vector<int> batch(random() % 100);
      for (int& id : batch) id = static_cast<int>(random() % 64);
      step(batch);
      session.run({{ids, batch}}, {loss}, {train});
    }
    return peak_resident_bytes();
  };
  const std::int64_t settled = peak_after(1000);
  CHECK(peak_after(8000) - settled < 300'000);  // A leak of one small allocation in each step would be 512 kB.
}

}  // namespace
}  // namespace symgrad::test
