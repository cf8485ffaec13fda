#include "support/files.hpp"
#include "support/numbers.hpp"
#include "support/resident_memory.hpp"

namespace symgrad::test {
namespace {

// Some matrices are just over a huge page, and others come from the heap. The table is last, and a fifth of the whole.
Graph model(bool is_transposed, const Initializer& initializer) {
  Graph graph;
  const auto add = [&](const std::string& name, std::int64_t rows, std::int64_t columns) {
    graph.variable(name, DType::bfloat16, is_transposed ? Shape{columns, rows} : Shape{rows, columns}, initializer);
  };
  for (int i = 0; i < 20; ++i) add(fmt::format("large{}", i), 1030, 1024);
  for (int i = 0; i < 50; ++i) add(fmt::format("small{}", i), 864, 1024);
  add("table", 16'000, 1024);
  return graph;
}

TEST_CASE("bfloat16 shards are transposed into their variables in little more memory than they take") {
  const TemporaryFolder folder;
  const std::filesystem::path index = folder / "model.safetensors.index.json";
  Session source(model(false, init::constant(1)));
  source.initialize_variables();
  save_checkpoint(source, index, {.max_shard_bytes = 50'000'000});
  const std::int64_t before = peak_resident_bytes();
  constexpr std::int64_t bytes = std::int64_t{20 * 1030 + 50 * 864 + 16'000} * 1024 * 2;
  REQUIRE(before < bytes / 2);

  for (const Initializer& initializer : {init::normal(1), init::zeros()}) {
    const Graph graph = model(true, initializer);
    Session session(graph);
    restore_checkpoint(session, index,
                       {.transform = [](const std::string&, const Tensor& stored) { return stored.transpose(); }});
    session.initialize_variables();
    CHECK(doubles(session.read_rows(graph.variable("table"), {1023})) == Doubles(16'000, 1));
    CHECK(peak_resident_bytes() - before < bytes + bytes / 8);
  }
}

}  // namespace
}  // namespace symgrad::test
