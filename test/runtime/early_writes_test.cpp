// Rows that a run writes and then reads. They change in place before the commit, and are rolled back if the run fails.
#include <atomic>
#include <numeric>
#include <thread>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct Table {
  static constexpr int rows = 200'000;

  Graph graph;
  Variable table = graph.variable<float>("table", {rows, 8}, init::constant(1));
  Output at = graph.placeholder<std::int32_t>("at", {any});
  Output looked_up = graph.placeholder<std::int32_t>("looked_up", {any});
  Session session{graph, {.threads = 2}};

  Table() { session.initialize_variables(); }

  Output firsts(const Output& value) const { return gather(gather(value, looked_up), 0, 1); }
  Doubles run(const Output& fetch, const std::vector<int>& written, const std::vector<int>& read,
              const std::vector<Operation>& targets = {}) {
    return doubles(session.run({{at, written}, {looked_up, read}}, {fetch}, targets)[0]);
  }
  Doubles stored(const std::vector<int>& read) { return run(firsts(table), {}, read); }
};

TEST_CASE_METHOD(Table, "rows that are written and read cost no copy of their table") {
  const Output added = assign_add_rows(table, at, 2);
  const Output twice = assign_sub_rows(table, at, gather(added, at) * 3);
  const Output both = firsts(table) * 100 + firsts(added) * 10 + firsts(twice);
  const Profiler profiler;
  CHECK(run(firsts(added), {5}, {5, 6}) == Doubles{3, 1});
  CHECK(run(both, {5, 6}, {5, 6, 7}) == Doubles{340, 124, 111});
  CHECK(stored({5, 6, 7}) == Doubles{-10, -6, 1});
  CHECK(profiler.profile().peak_bytes < rows);
  for (const Profile::Op& op : profiler.profile().ops) CHECK(op.type != "Assign");
}

TEST_CASE_METHOD(Table, "the old value can be read after the new one") {
  const Output written = assign_rows(table, at, 7);
  const Output old_at_new_place = gather(table, cast<std::int32_t>(firsts(written)));
  CHECK(run(gather(old_at_new_place, 0, 1), {7}, {7}) == Doubles{1});
  CHECK(stored({7}) == Doubles{7});
}

TEST_CASE_METHOD(Table, "a run that fails rolls its rows back") {
  const Output written = assign_add_rows(table, at, 2);
  const Output again = assign_add_rows(table, at, gather(written, at));
  CHECK_ERROR(run(firsts(again), {3, 3, 4}, {rows}), InvalidArgument, "is not in");
  CHECK_ERROR(run(firsts(written), {3, rows}, {3}), InvalidArgument, "ScatterAdd", "early_writes_test.cpp");
  CHECK_ERROR(run(firsts(written), {3}, {3}, {assign_rows(table, at - 4, 0)}), InvalidArgument, "is not in");
  CHECK(stored({3, 4}) == Doubles{1, 1});
}

TEST_CASE_METHOD(Table, "an op that changes the new value does not reach the variable") {
  const Output written = assign_rows(table, at, 7);
  const Output changed = scatter_update(written, expand_dims(at + 1, 1), gather(written, at));
  CHECK(run(firsts(changed), {2}, {2, 3}, {assign_add_rows(table, at, 1)}) == Doubles{7, 7});
  CHECK(stored({2, 3}) == Doubles{8, 1});
}

TEST_CASE_METHOD(Table, "later writes of the run, and tensors that were read before, keep their own values") {
  const Variable other = graph.variable<float>("other", {rows, 8}, init::zeros());
  session.initialize_variables();
  const Output written = assign_rows(table, at, 7);
  run(firsts(written), {0}, {0});
  const Tensor before = session.read(table);
  CHECK(run(firsts(written), {1}, {1}, {assign_add(table, 1), assign(other, written)}) == Doubles{7});
  CHECK(stored({0, 1, 2}) == Doubles{8, 8, 2});
  CHECK(run(firsts(other), {}, {0, 1, 2}) == Doubles{7, 7, 1});
  CHECK(doubles(before)[8] == 1);
}

TEST_CASE_METHOD(Table, "other threads read the old rows until the run commits, and do not wait for it") {
  const TemporaryFolder folder;
  std::vector<Doubles> seen;
  const auto look = [&] {
    seen.push_back(stored({9}));
    seen.push_back({doubles(session.read(table))[9 * 8]});
    seen.push_back({doubles(session.read_rows(table, {9}))[0]});
    save_checkpoint(session, folder / "meanwhile.safetensors");
  };
  const OpDef pause = elementwise_op("Pause", [&](auto x) {
    if (seen.empty()) std::thread(look).join();
    return x;
  });
  const Output paused = apply_op(pause, {firsts(assign_rows(table, at, 7))})[0];
  stored({9});
  CHECK(run(paused, {9}, {9}) == Doubles{7});
  CHECK(seen == std::vector<Doubles>(3, {1}));
  CHECK(stored({9}) == Doubles{7});
  restore_checkpoint(session, folder / "meanwhile.safetensors");
  CHECK(stored({9}) == Doubles{1});
}

TEST_CASE("assigning a variable its own scatter_update writes only those slices") {
  Graph graph;
  const Variable cache = graph.variable<float>("cache", {2, 100'000, 4}, init::constant(1));
  const Output places = graph.placeholder<std::int32_t>("places", {any, 2});
  const Output wanted = graph.placeholder<std::int32_t>("wanted", {any, 2});
  const Output changed = scatter_update(cache, places, gather_nd(cache, places) + 2);
  const Output written = assign(cache, changed);
  const auto firsts = [&](const Output& value) { return gather(gather_nd(value, wanted), 0, 1); };
  Session session(graph);
  session.initialize_variables();
  const auto run = [&](const Output& fetch, const std::vector<int>& at, const std::vector<int>& read) {
    return doubles(session.run({{places, at}, {wanted, read}}, {fetch}, {written})[0]);
  };
  const Profiler profiler;
  CHECK(run(firsts(written), {1, 5}, {1, 5, 0, 5}) == Doubles{3, 1});
  CHECK(run(firsts(changed), {1, 5, 0, 6}, {1, 5, 0, 6}) == Doubles{5, 3});
  CHECK(run(firsts(cache), {0, 6}, {0, 6}) == Doubles{3});
  CHECK_ERROR(run(firsts(written), {1, 5}, {2, 0}), InvalidArgument, "early_writes_test.cpp");
  CHECK_ERROR(run(firsts(written), {1, 5, 0, 100'000}, {0, 0}), InvalidArgument, "early_writes_test.cpp", "100000");
  CHECK(run(firsts(cache), {}, {1, 5, 0, 6, 1, 0}) == Doubles{5, 5, 1});
  CHECK(profiler.profile().peak_bytes < 100'000);
}

TEST_CASE_METHOD(Table, "a transpose of the table is read between two writes without a copy") {
  const Output first = gather(matmul(transpose(assign_rows(table, at, 3)), ones_like(gather(table, 0, 1))), 0);
  const Output second = assign_rows(table, at + 1, first);
  const Profiler profiler;
  CHECK(run(firsts(second), {4}, {4, 5}) == Doubles{3, rows + 2});
  CHECK(profiler.profile().peak_bytes < rows * 8 * 2);
}

TEST_CASE("readers never see a run's rows without its other writes") {
  Graph graph;
  const Variable table = graph.variable<float>("table", {50, 4}, init::zeros());
  const Variable count = graph.variable<float>("count", {}, init::zeros());
  const Output row = graph.placeholder<std::int32_t>("row", {});
  const Output read = gather(assign_add_rows(table, std::vector{3}, 1), row);
  const Operation counted = assign_add(count, 1);
  const Output difference = reduce_sum(table) - 4 * count;
  Session session(graph, {.threads = 1});
  session.initialize_variables();
  std::atomic<bool> is_done = false;
  std::atomic<int> torn = 0;
  std::thread reader([&] {
    while (!is_done) torn += doubles(session.run({}, {difference})[0])[0] == 0 ? 0 : 1;
  });
  for (int step = 0; step < 1500; ++step) {
    if (step % 3 == 0) CHECK_THROWS(session.run({{row, 50}}, {read}, {counted}));
    if (step % 3 != 0) session.run({{row, 3}}, {read}, {counted});
  }
  is_done = true;
  reader.join();
  CHECK(torn == 0);
  CHECK(doubles(session.read(count)) == Doubles{1000});
}

}  // namespace
}  // namespace symgrad::test
